// A run's record of itself: its results, where each domain came from, and the side that each image is on.
#pragma once

#include "data/scenario/holdout.h"
#include "methods/trainer/results.h"

namespace holdfast {

// load_dataset(), or something that has the images already.
using Loader = std::function<Dataset(const DataRequest&, const LoadObserver&)>;

// None if the data is missing or faulty.
std::optional<Dataset> try_to_load(const Loader& load, const DataRequest& request, const LoadObserver& observer = {});

// What a run records as the place of images that came through the C API.
constexpr const char* kInMemory = "(memory)";

struct SeenImage {
  ImageId id;
  int32_t label = 0;
  Split side = Split::train;
};

// Some of a domain's images, and enough to load them again.
struct Source {
  DataRequest request;  // with absolute paths; it names domains only for a task that is drawn from them
  std::string name;     // the domain's, there
  std::vector<SeenImage> images;
  bool is_scored = true;  // until other test images take their place

  static Source of(const Dataset& data, const Domain& domain, const DataRequest& request);
  // Those of the data that have its images.
  std::vector<std::string> domains() const { return request.domains.empty() ? std::vector{name} : request.domains; }
  // Its images are there from now on.
  void move_to(const DataRequest& place);
  int64_t test_count() const;
};

// All that a checkpoint of format 1 says of a domain's images; see format_1.h.
struct DomainDigests {
  Source source;  // with no images
  uint64_t seed = 0, train = 0, test = 0;
};

struct Origin {
  std::vector<Source> sources;  // the latest last; no image is in two
  std::optional<DomainDigests> digests;
  bool lists_all_training = true;  // if not, an image that is not listed may have been trained on

  const Source& last_source() const { return digests ? digests->source : sources.back(); }
  // Takes its images out of the earlier sources.
  void add(Source source);
  int64_t test_count() const;
};

// The run's domain that a loaded one is, if any.
struct Match {
  std::optional<int> domain;
  bool is_namesake = false;
  int64_t new_training = 0;  // how many of its training images that domain lacks, or has under another label
};

struct History {
  Results results;
  std::vector<Origin> origins;       // of each domain
  std::vector<SeenImage> inherited;  // what the --init run was trained on
  int first_latest_task = 0;         // the tasks from this one on came from one --data

  std::vector<int> latest_domains() const;
  // The domains of the data that those came from, as it names them.
  std::vector<std::string> latest_data_domains() const;
  Sides sides() const;
  // For scoring on whatever is left at `place` of images that the run has seen. `common` is as for a Scenario.
  DataRequest request_to_find(DataRequest place, const DataRequest& common) const;
  // For each domain of `data`. It is known by most of its images, wherever they have moved, or else by its name.
  std::vector<Match> match(const Dataset& data, bool by_name_only = false) const;
};

// Why a domain whose origin does not list all its training images has no score.
constexpr const char* kSplitIsLost =
    "an earlier holdfast stored the run without a list of its images, and they are no longer as they were, so any "
    "of them may have been trained on";

}  // namespace holdfast
