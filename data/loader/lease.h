// A run's own folder in a cache that other hosts may share, removed when the run ends. A file that has a name in it
// lasts whatever becomes of its other names. Leases need neither shared locks nor clocks that agree.
#pragma once

#include <chrono>
#include <filesystem>
#include <thread>

#include "data/readers/files.h"

namespace holdfast {

class Lease {
 public:
  // Without renewal. It is long, since a scheduler may suspend a job for days.
  static constexpr std::chrono::hours kTerm{7 * 24};

  // Also removes the leases in `parent` that have expired, and those of this host's dead runs. Throws if it cannot
  // write.
  explicit Lease(const std::filesystem::path& parent);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // The name to give the file. Close and unmap it before the lease ends.
  std::filesystem::path file() const { return folder_ / file_name_; }
  // Renews it from now on, on a thread of its own.
  void renew_periodically(std::chrono::milliseconds interval = std::chrono::hours(1));

 private:
  void remove_abandoned() const;

  std::filesystem::path folder_;
  Descriptor lock_;
  std::string file_name_;  // says who can see the lock
  std::jthread renewer_;
};

}  // namespace holdfast
