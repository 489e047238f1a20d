// GCC's OpenMP threads spin for milliseconds at each barrier. On a crowded machine the thread that they wait for then
// gets no core, and a step takes tens of times as long; but short spinning is slower on an idle one. The limit can be
// set only before the process starts. libgomp's manual gives one other way: it spins only briefly while it has more
// threads than there are cores. So when the calling thread has had to queue for a core, a few more are kept asleep.
#include "kernels/cpu/crowding.h"

#include <fcntl.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace holdfast::kernels {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLookEvery(10), kCrowdedFor(500);
constexpr int64_t kLeastWaitNanoseconds = 2'000'000;  // waking up takes less, and another thread's turn more

std::atomic<Clock::time_point> crowded_until;
std::atomic<bool> has_sleepers;

// Whether, since it last asked, this thread has queued for a quarter as long as it has run; or that cannot be known.
bool had_to_queue() {
  std::array<char, 64> text{};  // a steady step allocates nothing
  const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  const bool is_known = read(file, text.data(), text.size() - 1) > 0;
  close(file);

  struct Nanoseconds {
    int64_t running = 0, queuing = 0;
  };
  thread_local Nanoseconds so_far;
  const Nanoseconds before = so_far;
  char* next = nullptr;
  so_far = {std::strtoll(text.data(), &next, 10), std::strtoll(next, nullptr, 10)};
  return !is_known ||
         so_far.queuing - before.queuing > std::max((so_far.running - before.running) / 4, kLeastWaitNanoseconds);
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
  if (!had_to_queue()) return;
  crowded_until = now + kCrowdedFor;
  if (!has_sleepers.exchange(true)) std::thread(keep_sleepers, std::max(omp_get_num_procs() - threads, 0) + 2).detach();
}

}  // namespace holdfast::kernels
