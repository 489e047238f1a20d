#include "kernels/backend/host/threads.h"

#include <omp.h>

#include <algorithm>
#include <vector>

#include "kernels/backend/host/control_groups.h"

namespace holdfast {
namespace {

// Empty unless OpenMP binds its threads.
cpu_set_t cores_of_all_places() {
  cpu_set_t all{};
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cores(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cores.data());
    for (const int core : cores) CPU_SET(core, &all);
  }
  return all;
}

}  // namespace

int usable_cores() {
  static const int allowed = [] {
    const cpu_set_t places = cores_of_all_places();
    const int cores = ControlGroups::of_this_process().cores();
    return CPU_COUNT(&places) > 0 ? std::min(cores, CPU_COUNT(&places)) : cores;
  }();
  return std::min(allowed, omp_get_max_threads());  // which is from the affinity as it was before OpenMP bound us
}

int permitted_threads(int wanted) {
  return omp_get_max_active_levels() == 0 ? 1 : std::min(wanted, omp_get_thread_limit());
}

ExactThreadCount::ExactThreadCount(int wanted)
    : threads_before_(omp_get_max_threads()), dynamic_before_(omp_get_dynamic()) {
  omp_set_num_threads(omp_in_parallel() != 0 ? 1 : permitted_threads(wanted));
  omp_set_dynamic(0);
}

ExactThreadCount::~ExactThreadCount() {
  omp_set_num_threads(threads_before_);
  omp_set_dynamic(dynamic_before_);
}

Unbound::Unbound() : was_bound_(omp_get_num_places() > 0 && sched_getaffinity(0, sizeof before_, &before_) == 0) {
  if (!was_bound_) return;
  const cpu_set_t all = cores_of_all_places();
  sched_setaffinity(0, sizeof all, &all);
}

Unbound::~Unbound() {
  if (was_bound_) sched_setaffinity(0, sizeof before_, &before_);
}

}  // namespace holdfast
