// How many threads OpenMP grants, and on which cores, whatever the environment or a host program has set.
#pragma once

#include <sched.h>

namespace holdfast {

// The cores that this process may use: the fewest that its affinity, its control groups, OMP_PLACES and
// OMP_NUM_THREADS allow.
int usable_cores();

// As many of the `wanted` threads as OMP_THREAD_LIMIT and OMP_MAX_ACTIVE_LEVELS let a team have.
int permitted_threads(int wanted);

// While it lives, a parallel region that this thread starts gets all of omp_get_max_threads(): the permitted threads,
// or one inside another parallel region. oneDNN counts on that, and otherwise hangs or leaves work undone.
class ExactThreadCount {
 public:
  explicit ExactThreadCount(int wanted);
  ExactThreadCount(const ExactThreadCount&) = delete;
  ExactThreadCount& operator=(const ExactThreadCount&) = delete;
  ~ExactThreadCount();  // the settings are the host program's

 private:
  int threads_before_, dynamic_before_;
};

// With OMP_PROC_BIND, OMP_PLACES or GOMP_CPU_AFFINITY, OpenMP binds the first thread to one place before main(), and
// whatever that thread starts inherits the place. Threads and processes started while this lives get all the places.
class Unbound {
 public:
  Unbound();
  Unbound(const Unbound&) = delete;
  Unbound& operator=(const Unbound&) = delete;
  ~Unbound();

 private:
  cpu_set_t before_{};
  bool was_bound_;
};

}  // namespace holdfast
