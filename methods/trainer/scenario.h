// A run's domains: those whose images are at hand, and earlier ones, whose test images are read when first needed.
#pragma once

#include <map>

#include "methods/trainer/history.h"
#include "methods/trainer/learner.h"

namespace holdfast {

class Scenario {
 public:
  using TestVisitor = std::function<void(size_t domain, const ImageStore&, std::span<const int32_t> rows)>;

  // Of `common` it takes what holds for every domain: the image size, the threads and the cache.
  Scenario(History history, DataRequest common, Loader load, LoadObserver observer)
      : history_(std::move(history)),
        common_(std::move(common)),
        load_(std::move(load)),
        observer_(std::move(observer)) {}

  // These two come before add(). What the run that gave the first weights was trained on is never scored here.
  void inherit(History of_first_weights, const DataRequest& request);
  // Earlier domains' test images are now in this data set: the same ones if it has them, or else others.
  void take_tests_from(const DataRequest& request);

  // One of these two brings the images to hand. The first appends tasks: for the domains that are new, that have
  // new training images, or that the request names; or, with request.tasks, for the classes that are new.
  void add(const DataRequest& request, bool together);
  // The latest data's images again, in the order that they had; from another place if `source` is not empty.
  void reload(const std::string& source, const std::string& image_root);

  History& history() { return history_; }
  // Its domains are the run's tasks. Those that are not at hand are empty.
  const Dataset& tasks() const { return tasks_; }
  // For each domain whose classes the learner knows, and whose test images can be had. One that lacks any gets a
  // notice, the first time.
  void for_each_test(Learner& learner, const TestVisitor& visit);
  std::vector<Score> score(Learner& learner);

 private:
  void split_by_class(Dataset& data, int count, const Sides& sides) const;
  void set_loaded_data(Dataset data, std::map<int, Domain> domains);
  // Copies those of the domain's test images that can still be had, and says so if that is not all.
  Dataset gather_tests(int domain);
  // Of a source's test images, those that are still there: the test side of the one domain.
  std::optional<Dataset> load_tests(const Source& source, Range classes) const;

  History history_;
  DataRequest common_;
  Loader load_;
  LoadObserver observer_;
  Dataset tasks_;
  std::map<int, std::vector<int32_t>> tests_;  // of the domains at hand, from their last source
  std::map<int, Dataset> gathered_;            // for the domains that have test images elsewhere, or none
};

}  // namespace holdfast
