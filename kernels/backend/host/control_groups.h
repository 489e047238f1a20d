// The limits that Linux's control groups, v1 or v2, put on this process, as in a container or under Slurm.
#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

namespace holdfast {

class ControlGroups {
 public:
  // `root` holds proc/ and the mounts that it lists.
  explicit ControlGroups(const std::filesystem::path& root);
  static const ControlGroups& of_this_process();

  // What the CPU quotas, rounded up, and the cpusets allow. INT_MAX if there are none.
  int cores() const;
  // The least that any group has left, counting its page cache as free. SIZE_MAX if none has a limit.
  size_t memory_left() const;

 private:
  std::vector<std::filesystem::path> folders_;  // of our group and of its ancestors, in each hierarchy
};

}  // namespace holdfast
