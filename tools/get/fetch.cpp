#include "tools/get/fetch.h"

#include <fcntl.h>
#include <sys/file.h>

#include "data/readers/files.h"
#include "engine/io/process.h"

namespace holdfast::get {
namespace {

namespace fs = std::filesystem;

std::string checksum_like(const std::string& expected, const fs::path& file) {
  constexpr size_t kMd5Digits = 32;
  const ProgramResult sum = run_program({expected.size() == kMd5Digits ? "md5sum" : "sha256sum"}, file);
  if (sum.status != 0) fail(ErrorKind::data, "cannot compute the checksum of {}", file.string());
  return sum.output.substr(0, expected.size());
}

void transfer(const Item& item, const fs::path& file, const Notice& tell) {
  const bool begun = fs::exists(file);
  if (begun && checksum_like(item.checksum, file) == item.checksum) return;
  tell(begun ? fmt::format("resuming {} after {}", item.url, format_bytes(fs::file_size(file)))
             : "fetching " + item.url);
  request(item, file, tell);
  if (const std::string found = checksum_like(item.checksum, file); found != item.checksum) {
    fs::remove(file);
    fail(ErrorKind::data, "{} has the checksum {}, not {}, and was discarded; run the command again, or give --mirror",
         item.url, found, item.checksum);
  }
}

// Returns the item, which is `file` itself unless that is an archive.
fs::path unpack(const Item& item, const fs::path& file, const Notice& tell) {
  const bool is_zip = item.url.ends_with(".zip");
  if (!is_zip && !item.url.ends_with(".tar.gz")) return file;
  tell("unpacking " + item.path);
  const fs::path folder = file.parent_path() / "unpacked";
  fs::remove_all(folder);
  fs::create_directory(folder);
  const std::vector<std::string> unzip{"unzip", "-qo", file, "-d", folder};
  const std::vector<std::string> tar{"tar", "-xzf", file, "-C", folder, "--no-same-owner", "--exclude=" + item.unused};
  if (run_program(is_zip ? unzip : tar).status != 0 || !fs::exists(folder / item.path)) {
    fail(ErrorKind::data, "cannot unpack {} from {}; is the disk full?", item.path, file.string());
  }
  return folder / item.path;
}

void fetch_item(const Item& item, const fs::path& destination, const fs::path& workplace, const Notice& tell) {
  const fs::path file = workplace / item.checksum;  // so that a part is never continued with another file
  transfer(item, file, tell);
  fs::create_directories(destination.parent_path());
  fs::rename(unpack(item, file, tell), destination);
  fs::remove(file);
}

// Version 0.1.0 could leave one model's weights under another's name. Those move to their own.
bool holds_its_weights(const fs::path& file, const Item& item, const Notice& tell) {
  const std::string found = checksum_like(item.checksum, file);
  if (found == item.checksum) return true;
  tell(fmt::format("{} is damaged or holds other weights", file.string()));
  for (const Download& other : catalog()) {
    if (other.items.empty() || other.items[0].checksum != found) continue;
    fs::rename(file, other.path());
    tell(fmt::format("they are {}, and have moved to {}", other.name, other.path().string()));
  }
  return false;
}

}  // namespace

void fetch(const Download& download, const Notice& tell) {
  const fs::path target = download.path();
  const fs::path workplace = fs::absolute(target).parent_path() / ".unfinished" / download.name;
  fs::create_directories(workplace);
  const Descriptor lock(open(workplace.c_str(), O_RDONLY | O_CLOEXEC));
  if (flock(lock.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail(ErrorKind::data, "another `holdfast get {}` is running", download.name);
  }
  for (const Item& item : download.items) {
    const fs::path destination = item.path.empty() ? target : target / item.path;
    if (fs::exists(destination) && (!item.path.empty() || holds_its_weights(destination, item, tell))) continue;
    fetch_item(item, destination, workplace, tell);
  }
  fs::remove_all(workplace);
}

}  // namespace holdfast::get
