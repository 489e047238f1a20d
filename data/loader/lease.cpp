#include "data/loader/lease.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <condition_variable>
#include <cstring>
#include <fstream>

namespace holdfast {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "lease-", kSeenByNobody = "unlocked";

fs::path create_folder_in(const fs::path& parent) {
  std::error_code error;
  fs::create_directories(parent, error);
  std::string name = parent / fmt::format("{}XXXXXX", kPrefix);
  if (error || mkdtemp(name.data()) == nullptr) {
    fail(ErrorKind::data, "cannot write in {}: {}", parent.string(), std::strerror(error ? error.value() : errno));
  }
  return name;
}

int open_folder(const fs::path& folder) { return open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

bool can_lock(const fs::path& folder) {
  return flock(Descriptor(open_folder(folder)).number(), LOCK_SH | LOCK_NB) == 0;
}

// Locks the folder, and names the processes that are sure to see that: those on this mount, since this host started.
std::string lock_and_name_scope(const fs::path& folder, int descriptor) {
  std::string boot;
  struct stat status {};
  const bool holds = flock(descriptor, LOCK_EX) == 0 && !can_lock(folder) && fstat(descriptor, &status) == 0 &&
                     std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return holds ? fmt::format("{}-{}", boot, status.st_dev) : std::string(kSeenByNobody);
}

}  // namespace

Lease::Lease(const fs::path& parent)
    : folder_(create_folder_in(parent)),
      lock_(open_folder(folder_)),
      file_name_(lock_and_name_scope(folder_, lock_.number())) {
  remove_abandoned();
}

Lease::~Lease() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void Lease::renew_periodically(std::chrono::milliseconds interval) {
  renewer_ = std::jthread([this, interval](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    while (!stopped.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
      futimens(lock_.number(), nullptr);  // to the file server's time
    }
  });
}

void Lease::remove_abandoned() const {
  std::error_code error;
  const fs::file_time_type now = fs::last_write_time(folder_, error);  // by the file server's clock, as the others are
  if (error) return;
  for (fs::directory_iterator entry(folder_.parent_path(), error), end; entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    // Release 0.1 wrote .partial files in place of leases.
    if (!path.filename().string().starts_with(kPrefix) && path.extension() != ".partial") continue;
    const fs::file_time_type renewed = fs::last_write_time(path, error);
    const bool has_expired = !error && renewed < now - kTerm;
    const bool has_died_here = file_name_ != kSeenByNobody && fs::exists(path / file_name_, error) && can_lock(path);
    if (has_expired || has_died_here) fs::remove_all(path, error);
  }
}

}  // namespace holdfast
