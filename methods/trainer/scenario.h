// A run's domains: those whose pictures are at hand, and earlier ones, whose test pictures are read when needed.
#pragma once

#include <map>
#include <set>

#include "methods/trainer/history.h"
#include "methods/trainer/learner.h"

namespace holdfast {

class Curriculum {
 public:
  using TestVisitor = std::function<void(size_t domain, const PictureStore&, std::span<const int32_t> rows)>;

  // Of `common` it takes what holds for every domain: the image size, the threads and the cache.
  Curriculum(History history, DataRequest common, Loader load, LoadObserver observer)
      : history_(std::move(history)),
        common_(std::move(common)),
        load_(std::move(load)),
        observer_(std::move(observer)) {}

  // These two come before add(). What the run that gave the first weights was trained on is never scored here.
  void inherit(History of_first_weights, const DataRequest& request);
  // Earlier domains' test pictures are now in this data set: the same ones if it has them, or else others.
  void take_tests_from(const DataRequest& request);

  // One of these two brings the pictures to hand. The first appends lessons: for the domains that are new, that have
  // new training pictures, or that the request names.
  void add(const DataRequest& request, bool together);
  // The latest data's pictures again, in the order that they had; from another place if `source` is not empty.
  void reload(const std::string& source, const std::string& image_root);

  History& history() { return history_; }
  // Its domains are the run's lessons. Those that are not at hand are empty.
  const Dataset& lessons() const { return lessons_; }
  // For each domain whose test pictures can be had. One that lacks any gets a notice, the first time.
  void for_each_test(Learner& learner, const TestVisitor& visit);
  std::vector<Score> score(Learner& learner);

 private:
  void take_to_hand(Dataset data, std::map<int, Domain> domains);
  // One domain, whose test pictures are those of these sources that are still there, and then the rows at hand.
  Dataset gather_tests(std::span<const Source> sources, std::span<const int32_t> at_hand) const;

  History history_;
  DataRequest common_;
  Loader load_;
  LoadObserver observer_;
  Dataset lessons_;
  std::map<int, std::vector<int32_t>> tests_;  // of the domains at hand, from their last source
  std::set<int> missing_, incomplete_;
};

}  // namespace holdfast
