// The cache as several hosts share it. NFS keeps a file only while it has a name, so each test asks whether the rows
// that a run holds still have one, or need none.
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "data/loader/cache.h"
#include "data/loader/lease.h"
#include "tests/data/files.h"

namespace holdfast::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr ImageSize kSize{64, 64};

struct SharedCache {
  DecodedRows write(uint8_t value, std::optional<Hold> hold = {}) const {
    CacheWriter writer(file, 3, kSize, hold);
    std::fill(writer.rows().image(0), writer.rows().image(3), std::byte{value});
    writer.commit();
    return writer.rows();
  }
  static int value_of(const DecodedRows& rows) {
    return rows.records().size() == 3 ? std::to_integer<int>(rows.image(3)[-1]) : -1;
  }
  int64_t count_entries() const { return std::distance(fs::directory_iterator(scratch.path()), {}); }
  static void age(const fs::path& path, std::chrono::hours by) {
    fs::last_write_time(path, fs::last_write_time(path) - by);
  }

  ScratchFolder scratch;
  fs::path file = scratch / "set.pixels";
};

TEST_CASE_FIXTURE(SharedCache, "a set reads the same however it is held, is private, and leaves nothing beside it") {
  for (uint8_t value = 0; const Hold writing : {Hold::mapping, Hold::copy, Hold::lease}) {
    CHECK(value_of(write(++value, writing)) == value);
    for (const Hold reading : {Hold::mapping, Hold::copy, Hold::lease}) {
      CHECK(value_of(read_cached(file, kSize, reading)) == value);
      CHECK(value_of(read_cached(scratch / "absent.pixels", kSize, reading)) == -1);
    }
    CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    CHECK(count_entries() == 1);
  }
}

TEST_CASE_FIXTURE(SharedCache, "a copied set survives the loss of the file's very bytes") {
  const DecodedRows written = write(5, Hold::copy), read = read_cached(file, kSize, Hold::copy);
  fs::resize_file(file, 0);  // a mapping would raise SIGBUS, as it does after ESTALE
  CHECK(value_of(written) == 5);
  CHECK(value_of(read) == 5);
}

TEST_CASE_FIXTURE(SharedCache, "a leased set keeps a name while other runs replace it, until its pixels are let go") {
  std::shared_ptr<const std::byte> written = write(5, Hold::lease).pixels();
  std::shared_ptr<const std::byte> read = read_cached(file, kSize, Hold::lease).pixels();
  const fs::path witness = scratch / "witness";
  fs::create_hard_link(file, witness);
  write(6);
  CHECK(value_of(read_cached(file, kSize)) == 6);
  CHECK(fs::hard_link_count(witness) == 3);
  CHECK((*written == std::byte{5} && *read == std::byte{5}));
  written.reset();
  CHECK(fs::hard_link_count(witness) == 2);
  read.reset();
  CHECK(fs::hard_link_count(witness) == 1);
}

TEST_CASE_FIXTURE(SharedCache, "what another host is writing shows no lock here, and stays until its lease expires") {
  const fs::path lease = scratch / "lease-abcdef", partial = scratch / "other.pixels.abcdef.partial";
  write_file(lease / "another-host", "pixels");
  write_file(partial, "pixels");
  for (const auto by : {-48h, 48h, Lease::kTerm - 1h}) {  // from the future, to nearly expired
    for (const fs::path& path : {lease, partial}) age(path, by);
    write(1);
    CHECK(count_entries() == 3);
  }
  for (const fs::path& path : {lease, partial}) age(path, 2h);
  write(1);
  CHECK(count_entries() == 1);
}

TEST_CASE_FIXTURE(SharedCache, "a run that was killed on this host loses its lease at once") {
  if (fork() == 0) {
    const CacheWriter writer(file, 3, kSize, Hold::mapping);
    raise(SIGKILL);
  }
  wait(nullptr);
  REQUIRE(count_entries() == 1);
  REQUIRE(!fs::exists(file));
  write(1);
  CHECK(count_entries() == 1);
}

TEST_CASE_FIXTURE(SharedCache, "a lease in use is renewed") {
  Lease lease(scratch.path());
  const fs::path folder = lease.file().parent_path();
  const fs::file_time_type taken = fs::last_write_time(folder);
  age(folder, 2 * Lease::kTerm);
  lease.renew_periodically(1ms);
  for (int i = 0; i < 60'000 && fs::last_write_time(folder) < taken; ++i) std::this_thread::sleep_for(1ms);
  write(1);
  CHECK(fs::exists(folder));
}

}  // namespace
}  // namespace holdfast::testing
