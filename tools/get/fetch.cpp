#include "tools/get/fetch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "data/files.h"
#include "kernels/common/process.h"

namespace holdfast::get {
namespace {

namespace fs = std::filesystem;

using Tell = std::function<void(const std::string&)>;

// curl's exit statuses.
constexpr int kRefused = 22, kCannotResume = 33;

int run_curl(const std::string& url, const fs::path& file) {
  return run_program({"curl", "--fail", "--location", "--globoff", "--proto", "=https,http,file", "--show-error",
                      isatty(STDERR_FILENO) != 0 ? "--progress-bar" : "--silent", "--connect-timeout", "30",
                      "--speed-time", "60", "--continue-at", "-", "--output", file, "--url", url})
      .status;
}

std::string checksum_like(const std::string& expected, const fs::path& file) {
  constexpr size_t kMd5Digits = 32;
  const ProgramResult sum = run_program({expected.size() == kMd5Digits ? "md5sum" : "sha256sum"}, file);
  if (sum.status != 0) fail(ErrorKind::data, "cannot compute the checksum of {}", file.string());
  return sum.output.substr(0, expected.size());
}

// Returns false if the server refuses the address.
bool transfer(const Address& address, const fs::path& file, const Tell& tell) {
  const bool begun = fs::exists(file);
  if (begun && checksum_like(address.checksum, file) == address.checksum) return true;
  tell(begun ? fmt::format("resuming {} after {}", address.url, format_bytes(fs::file_size(file)))
             : "fetching " + address.url);
  int status = run_curl(address.url, file);
  if (status == kCannotResume) {
    tell("the server cannot resume; starting again");
    fs::remove(file);
    status = run_curl(address.url, file);
  }
  if (status == kRefused) return false;
  if (status != 0) {
    fail(ErrorKind::data, "cannot fetch {} (curl's status is {}); run the command again to resume", address.url,
         status);
  }
  if (const std::string found = checksum_like(address.checksum, file); found != address.checksum) {
    fs::remove(file);
    fail(ErrorKind::data, "{} has the checksum {}, not {}, and was discarded; run the command again, or give --mirror",
         address.url, found, address.checksum);
  }
  return true;
}

// Returns the item, which is `file` itself unless that is an archive.
fs::path unpack(const Item& item, const std::string& url, const fs::path& file, const Tell& tell) {
  const bool is_zip = url.ends_with(".zip");
  if (!is_zip && !url.ends_with(".tar.gz")) return file;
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

void fetch_item(const Item& item, const fs::path& destination, const fs::path& workplace, const Tell& tell) {
  for (const Address& address : item.addresses) {
    const fs::path file = workplace / address.checksum;  // so that a part is never continued with another file
    if (!transfer(address, file, tell)) continue;
    fs::create_directories(destination.parent_path());
    fs::rename(unpack(item, address.url, file, tell), destination);
    fs::remove(file);
    return;
  }
  fail(ErrorKind::data, "the server refused {}; try again later, or give --mirror", item.addresses.back().url);
}

}  // namespace

void fetch(const Download& download, const fs::path& target, const Tell& tell) {
  const fs::path workplace = fs::absolute(target).parent_path() / ".unfinished" / download.name;
  fs::create_directories(workplace);
  const Descriptor lock(open(workplace.c_str(), O_RDONLY | O_CLOEXEC));
  if (flock(lock.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail(ErrorKind::data, "another `holdfast get {}` is running", download.name);
  }
  for (const Item& item : download.items) {
    const fs::path destination = item.path.empty() ? target : target / item.path;
    if (!fs::exists(destination)) fetch_item(item, destination, workplace, tell);
  }
  fs::remove_all(workplace);
}

}  // namespace holdfast::get
