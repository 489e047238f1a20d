// A run's domains: those whose pictures are at hand, and earlier ones, whose test pictures are read when needed.
#pragma once

#include <set>

#include "methods/training/history.h"
#include "methods/training/learner.h"

namespace holdfast {

// load_dataset(), or something that has the pictures already.
using Loader = std::function<Dataset(const DataRequest&, const LoadObserver&)>;

class Curriculum {
 public:
  using TestVisitor = std::function<void(size_t domain, const PictureStore&, std::span<const int32_t> rows)>;

  // Of `common` it takes what holds for every domain: the image size, the threads and the cache.
  Curriculum(History history, DataRequest common, Loader load, LoadObserver observer)
      : history_(std::move(history)),
        common_(std::move(common)),
        load_(std::move(load)),
        observer_(std::move(observer)) {}

  // One of these two brings the pictures to hand. The first appends domains, and passes over those learnt already.
  void add(const DataRequest& request, bool together);
  // The latest data again, which must be unchanged; from another place if `source` is not empty.
  void reload(const std::string& source, const std::string& image_root);
  // From now on, earlier domains are scored on their namesakes in this data set.
  void take_tests_from(const DataRequest& request);

  History& history() { return history_; }
  // Its domains are the run's lessons. Those that are not at hand are empty.
  const Dataset& lessons() const { return lessons_; }
  // For each domain whose test pictures can be had. A missing one gets a notice, the first time.
  void for_each_test(Learner& learner, const TestVisitor& visit);
  std::vector<Score> score(Learner& learner);

 private:
  DataRequest completed(DataRequest request) const;
  bool is_learnt_already(const Origin& origin, bool was_asked_for);
  void take_to_hand(Dataset data);

  History history_;
  DataRequest common_;
  Loader load_;
  LoadObserver observer_;
  Dataset lessons_;
  std::vector<std::vector<int32_t>> tests_;  // of the domains at hand
  std::set<size_t> missing_;
};

}  // namespace holdfast
