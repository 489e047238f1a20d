// GCC's OpenMP threads spin for milliseconds at each barrier, and on a crowded machine the thread that they wait for
// then gets no core. The program sets GOMP_SPINCOUNT and starts again, which a library cannot do. But libgomp's manual
// gives one other way: it spins only briefly while it has more threads than there are cores. So when the calling thread
// has had to queue for a core, a few more are kept asleep for a while; also at first, before that can be known.
#include "tools/capi/crowding.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace holdfast::capi {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLookEvery(20), kCrowdedFor(2000), kPresumedFor(250);
constexpr int64_t kLeastWaitNanoseconds = 2'000'000;  // waking up takes less, and another thread's turn more

std::atomic<Clock::time_point> crowded_until;
std::atomic<bool> has_sleepers;

// Whether, since it last asked, this thread has queued for a quarter as long as it has run.
bool had_to_queue() {
  struct Nanoseconds {
    int64_t running = 0, queuing = 0;
  };
  thread_local Nanoseconds so_far;
  const Nanoseconds before = so_far;
  std::ifstream("/proc/thread-self/schedstat") >> so_far.running >> so_far.queuing;
  return so_far.queuing - before.queuing > std::max((so_far.running - before.running) / 4, kLeastWaitNanoseconds);
}

// A thread's team lives, asleep, until that thread ends.
void keep_sleepers(int count) {
#pragma omp parallel num_threads(count)
  std::this_thread::yield();  // an empty region would be left out
  while (Clock::now() < crowded_until.load()) std::this_thread::sleep_until(crowded_until.load());
  has_sleepers = false;
}

}  // namespace

void spin_less_if_crowded(int threads) {
  static const bool user_chose = std::getenv("GOMP_SPINCOUNT") != nullptr || std::getenv("OMP_WAIT_POLICY") != nullptr;
  if (threads < 2 || user_chose) return;
  thread_local Clock::time_point looked_at;
  const Clock::time_point now = Clock::now();
  if (now - looked_at < kLookEvery) return;
  looked_at = now;
  if (had_to_queue()) {
    crowded_until = now + kCrowdedFor;
  } else if (Clock::time_point never; !crowded_until.compare_exchange_strong(never, now + kPresumedFor)) {
    return;
  }
  if (!has_sleepers.exchange(true)) std::thread(keep_sleepers, std::max(omp_get_num_procs() - threads, 0) + 2).detach();
}

}  // namespace holdfast::capi
