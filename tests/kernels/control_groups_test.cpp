// Made-up trees of /proc and /sys/fs/cgroup.
#include "kernels/backend/host/control_groups.h"

#include <doctest/doctest.h>

#include <climits>
#include <fstream>
#include <map>

#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

struct Tree {
  void write(const std::string& folder, const std::map<std::string, std::string>& files) const {
    std::filesystem::create_directories(root / folder);
    for (const auto& [name, text] : files) std::ofstream(root / folder / name) << text << '\n';
  }
  int cores() const { return ControlGroups(root.path()).cores(); }
  size_t memory_left() const { return ControlGroups(root.path()).memory_left(); }

  ScratchFolder root;
};

TEST_CASE_FIXTURE(Tree, "without control groups there are no limits") {
  CHECK(cores() == INT_MAX);
  CHECK(memory_left() == SIZE_MAX);
}

TEST_CASE_FIXTURE(Tree, "in cgroup v2 the tightest of a task's ancestors counts, and page cache is free") {
  write("proc/self", {{"cgroup", "0::/slurm/job_7/task_0"},
                      {"mountinfo",
                       "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                       "30 22 0:26 / /sys/fs/cgroup rw shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate"}});
  const std::string job = "sys/fs/cgroup/slurm/job_7", task = job + "/task_0";
  write(task, {{"memory.max", "max"}, {"memory.high", "max"}, {"memory.current", "100"}, {"cpu.max", "max 100000"}});
  write("sys/fs/cgroup/slurm/job_8", {{"memory.max", "1"}, {"cpu.max", "1000 100000"}});
  CHECK(cores() == INT_MAX);
  CHECK(memory_left() == SIZE_MAX);

  write(job,
        {{"memory.max", "8000"},
         {"memory.current", "7900"},
         {"memory.stat", "anon 2000\nfile 5800\nshmem 800\ninactive_file 4000\nactive_file 1000\nslab_reclaimable 50"},
         {"cpuset.cpus.effective", "0-3,8,10-11"}});
  CHECK(memory_left() == 8000 - 2850);
  CHECK(cores() == 7);

  write(task, {{"memory.high", "3000"}});
  write("sys/fs/cgroup/slurm", {{"cpu.max", "250000 100000"}});
  CHECK(memory_left() == 2900);
  CHECK(cores() == 3);

  write("sys/fs/cgroup/slurm", {{"memory.max", "9000"}, {"memory.current", "9500"}});
  CHECK(memory_left() == 0);
}

TEST_CASE_FIXTURE(Tree, "in cgroup v1 each controller has a hierarchy of its own") {
  write("proc/self",
        {{"cgroup", "5:cpuset:/slurm/job_7\n4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/a:b\n1:name=systemd:/x\n0::/"},
         {"mountinfo",
          "31 30 0:27 / /cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
          "32 30 0:28 / /cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
          "33 30 0:29 / /cgroup/the\\040memory rw - cgroup cgroup rw,memory\n"
          "34 30 0:30 / /cgroup/unified rw - cgroup2 cgroup2 rw"}});
  write("cgroup/the memory/slurm/job_7/step_0", {{"memory.limit_in_bytes", "9223372036854771712"}});
  write("cgroup/cpu,cpuacct/a:b", {{"cpu.cfs_quota_us", "-1"}, {"cpu.cfs_period_us", "100000"}});
  write("cgroup/cpuset/a:b", {{"cpuset.effective_cpus", "0"}});
  CHECK(cores() == INT_MAX);
  CHECK(memory_left() == SIZE_MAX);

  write("cgroup/the memory/slurm/job_7",
        {{"memory.limit_in_bytes", "8000"},
         {"memory.usage_in_bytes", "7000"},
         {"memory.stat", "inactive_file 1\ntotal_inactive_file 3000\ntotal_active_file 500"}});
  write("cgroup/cpuset/slurm/job_7", {{"cpuset.effective_cpus", "4-7"}});
  CHECK(memory_left() == 4500);
  CHECK(cores() == 4);

  write("cgroup/cpu,cpuacct/a:b", {{"cpu.cfs_quota_us", "50000"}});
  CHECK(cores() == 1);
}

TEST_CASE_FIXTURE(Tree, "a container sees only its own part of a hierarchy") {
  write("proc/self", {{"cgroup", "4:memory:/docker/abc/inner\n2:cpu:/docker/abc"},
                      {"mountinfo",
                       "31 30 0:27 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu\n"
                       "32 30 0:28 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
                       "33 30 0:28 /docker/other /mnt ro - cgroup cgroup rw,memory"}});
  write("sys/fs/cgroup/cpu", {{"cpu.cfs_quota_us", "200000"}, {"cpu.cfs_period_us", "100000"}});
  write("sys/fs/cgroup/memory", {{"memory.limit_in_bytes", "5000"}});
  write("mnt", {{"memory.limit_in_bytes", "1"}});
  CHECK(cores() == 2);
  CHECK(memory_left() == 5000);
  write("sys/fs/cgroup/memory/inner", {{"memory.limit_in_bytes", "4000"}});
  CHECK(memory_left() == 4000);
}

}  // namespace
}  // namespace holdfast::testing
