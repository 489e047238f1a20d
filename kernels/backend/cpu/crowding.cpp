// GCC's OpenMP threads spin for milliseconds at each barrier. On a crowded machine the thread that they wait for then
// gets no core, and a step takes tens of times as long; but short spinning is slower on an idle one. The limit can be
// set only before the process starts. libgomp's manual gives one other way: it spins only briefly while it has more
// threads than there are cores. So when the calling thread has had to queue for a core, a few more are kept asleep.
#include "kernels/backend/cpu/crowding.h"

#include <fcntl.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "kernels/backend/host/threads.h"

namespace holdfast::kernels {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

constexpr nanoseconds kLookEvery(10'000'000), kLongestCrowding(1'000'000'000);
constexpr nanoseconds kLeastWait(2'000'000);  // waking up takes less, and another thread's turn more

std::atomic<Clock::time_point> crowded_until;
std::atomic<bool> has_sleepers;

// How long this thread has queued since it last asked, if that is a quarter as long as it has run; else zero.
nanoseconds time_queued() {
  std::array<char, 64> text{};  // a steady step allocates nothing
  const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  const bool is_known = read(file, text.data(), text.size() - 1) > 0;
  close(file);
  if (!is_known) return kLongestCrowding;  // the cheaper mistake

  struct Nanoseconds {
    int64_t running = 0, queuing = 0;
  };
  thread_local Nanoseconds so_far;
  const Nanoseconds before = so_far;
  char* next = nullptr;
  so_far = {std::strtoll(text.data(), &next, 10), std::strtoll(next, nullptr, 10)};
  const nanoseconds running(so_far.running - before.running), queuing(so_far.queuing - before.queuing);
  return queuing > std::max(running / 4, kLeastWait) ? queuing : nanoseconds::zero();
}

// A thread's team lives, asleep, until that thread ends.
void keep_sleepers(int count) {
  const ExactThreadCount team(count);
#pragma omp parallel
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
  const nanoseconds queued = time_queued();
  if (queued == nanoseconds::zero()) return;
  // In proportion, so that a moment's company, such as a checkpoint's writer, costs only a moment.
  crowded_until = std::min(std::max(crowded_until.load(), now) + 4 * queued, now + kLongestCrowding);
  if (!has_sleepers.exchange(true)) std::thread(keep_sleepers, std::max(omp_get_num_procs() - threads, 0) + 2).detach();
}

}  // namespace holdfast::kernels
