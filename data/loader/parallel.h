// A loop over threads whose body may throw.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>

namespace holdfast {

// After an exception the remaining indices are passed over, and it is thrown again on the calling thread.
template <class Body>
void for_each_index(int64_t count, int threads, const Body& body) {
  if (threads == 1) {  // even a region of one thread would bind a host program's thread, under OMP_PROC_BIND
    for (int64_t index = 0; index < count; ++index) body(index);
    return;
  }
  // Neighbours share folders and pages, so they go to one thread; runs stay short enough to end together.
  const int64_t run = std::clamp<int64_t>(count / (64 * threads), 1, 64);
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic, run) num_threads(threads)
  for (int64_t index = 0; index < count; ++index) {
    try {
      if (!failed) body(index);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace holdfast
