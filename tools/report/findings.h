// What runs that differ only in seed show, and how much of it is beyond the noise.
#pragma once

#include "methods/trainer/results.h"

namespace holdfast::report {

// The mean of several seeds' scores on one test set. Its interval adds their spread, by Student's t, to the margins of
// the test set, which more seeds do not narrow.
Interval across_seeds(std::span<const Interval> seeds);

// Those that are not clearly below the highest score, which is among them.
std::vector<size_t> contenders(std::span<const Interval> scores);

// The latest task so far in which the domain was learnt, or else the first in which it will be.
int last_task_of(const Results& results, int domain);

class Findings {
 public:
  struct TaskDrop : Drop {
    int task;
    bool is_hidden;  // the earlier domains' mean fell, but not the mean of all that were learnt
  };

  explicit Findings(std::vector<const Results*> seeds);

  // With no bounds where the number of test images at that time is not known.
  Interval accuracy(int task, int domain) const;
  Interval last_accuracy() const;
  int64_t test_images() const;  // of last_accuracy()
  // The level of chance, for each seed that does not clearly beat it.
  std::vector<double> chances_not_beaten() const;
  std::vector<TaskDrop> drops() const;
  // Sentences on what a reader must not miss.
  std::vector<std::string> notes() const;

 private:
  const Results& results() const { return *seeds_[0]; }
  std::vector<Interval> of_each_seed(int task, int domain) const;

  std::vector<const Results*> seeds_;
};

}  // namespace holdfast::report
