#include "kernels/backend/host/control_groups.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <string>

namespace holdfast {
namespace {

namespace fs = std::filesystem;

// v2 writes no limit as "max". v1 writes it as -1, or as nearly 2^63.
std::optional<int64_t> read_limit(std::istream&& text) {
  int64_t value = 0;
  return text >> value && value >= 0 && value < int64_t{1} << 62 ? std::optional(value) : std::nullopt;
}

int64_t read_count(const fs::path& file) { return read_limit(std::ifstream(file)).value_or(0); }

bool lists(const std::string& list, const std::string& name) {
  return ("," + list + ",").find("," + name + ",") != std::string::npos;
}

// mountinfo writes a space or a backslash as \ooo.
std::string unescaped(std::string path) {
  for (size_t at = 0; (at = path.find('\\', at)) != std::string::npos; ++at) {
    path.replace(at, 4, 1, static_cast<char>(std::strtol(path.substr(at + 1, 3).c_str(), nullptr, 8)));
  }
  return path;
}

// Our group for each v1 controller that matters here, and for v2 under "".
std::map<std::string, fs::path> read_memberships(const fs::path& file) {
  std::map<std::string, fs::path> groups;
  std::ifstream lines(file);
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    for (const char* name : {"", "cpu", "cpuset", "memory"}) {
      if (lists(controllers, name)) groups[name] = group;
    }
  }
  return groups;
}

std::optional<int64_t> cores_of_quota(const fs::path& group) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    quota = read_count(group / "cpu.cfs_quota_us");
    period = read_count(group / "cpu.cfs_period_us");
  }
  return quota > 0 && period > 0 ? std::optional((quota + period - 1) / period) : std::nullopt;
}

// Of a list such as "0-3,8".
std::optional<int64_t> cores_in_list(const fs::path& file) {
  std::ifstream list(file);
  int64_t count = 0;
  for (int64_t first = 0; list >> first; list.ignore()) {
    int64_t last = first;
    if (list.peek() == '-') list.ignore() >> last;
    count += last - first + 1;
  }
  return count > 0 ? std::optional(count) : std::nullopt;
}

// What a group and those below it hold that the kernel cannot take back.
int64_t memory_held(const fs::path& group) {
  std::map<std::string, int64_t> counts;
  std::ifstream lines(group / "memory.stat");
  for (std::string name; lines >> name;) lines >> counts[name];
  if (const int64_t used = read_count(group / "memory.current")) {
    return used - counts["active_file"] - counts["inactive_file"] - counts["slab_reclaimable"];
  }
  return read_count(group / "memory.usage_in_bytes") - counts["total_active_file"] - counts["total_inactive_file"];
}

}  // namespace

ControlGroups::ControlGroups(const fs::path& root) {
  const std::map<std::string, fs::path> groups = read_memberships(root / "proc/self/cgroup");
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::string skipped, top, mount_point, type, options;
    std::istringstream fields(line);
    fields >> skipped >> skipped >> skipped >> top >> mount_point;
    while (skipped != "-" && fields >> skipped) continue;
    fields >> type >> skipped >> options;

    for (const auto& [controller, group] : groups) {
      if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists(options, controller)) continue;
      // A container's mount may show only the part of the hierarchy from `top` down.
      const fs::path below = group.lexically_relative(unescaped(top));
      if (below.empty() || *below.begin() == "..") continue;
      folders_.push_back(root / fs::path(unescaped(mount_point)).relative_path());
      for (const fs::path& name : below) {
        if (name != ".") folders_.push_back(folders_.back() / name);
      }
    }
  }
}

const ControlGroups& ControlGroups::of_this_process() {
  static const ControlGroups groups("/");
  return groups;
}

int ControlGroups::cores() const {
  int64_t least = INT_MAX;
  for (const fs::path& group : folders_) {
    for (const std::optional<int64_t> cores : {cores_of_quota(group), cores_in_list(group / "cpuset.cpus.effective"),
                                               cores_in_list(group / "cpuset.effective_cpus")}) {
      least = std::min(least, cores.value_or(least));
    }
  }
  return static_cast<int>(least);
}

size_t ControlGroups::memory_left() const {
  size_t least = SIZE_MAX;
  for (const fs::path& group : folders_) {
    // Past memory.high a group is not killed, but all but stopped.
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (const std::optional<int64_t> limit = read_limit(std::ifstream(group / name))) {
        least = std::min<size_t>(least, std::clamp<int64_t>(*limit - memory_held(group), 0, *limit));
      }
    }
  }
  return least;
}

}  // namespace holdfast
