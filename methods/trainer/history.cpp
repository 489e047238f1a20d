#include "methods/trainer/history.h"

#include <strings.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

// Which of a run's domains have an image under a label.
class Owners {
 public:
  explicit Owners(const std::vector<Origin>& origins) : sizes_(origins.size()) {
    for (int domain = 0; domain < std::ssize(origins); ++domain) {
      for (const Source& source : origins[domain].sources) {
        sizes_[domain] += std::ssize(source.images);
        for (const auto& [id, label, side] : source.images) {
          entries_.insert(entries_.end(), {{id.file + label, domain}, {id.pixels + label, domain}});
        }
      }
    }
    std::sort(entries_.begin(), entries_.end());
    entries_.erase(std::unique(entries_.begin(), entries_.end()), entries_.end());
  }

  int64_t size_of(int domain) const { return sizes_[domain]; }

  // How many of these images each domain has, if any.
  std::map<int, int64_t> count(const Dataset& data, std::span<const int32_t> rows) const {
    std::map<int, int64_t> counts;
    for (const int32_t row : rows) {
      std::span<const Entry> owners = find(data.ids[row].pixels + data.labels[row]);
      if (owners.empty()) owners = find(data.ids[row].file + data.labels[row]);
      for (const auto& [key, domain] : owners) ++counts[domain];
    }
    return counts;
  }

 private:
  using Entry = std::pair<uint64_t, int>;

  std::span<const Entry> find(uint64_t key) const {
    return {std::lower_bound(entries_.begin(), entries_.end(), Entry{key, 0}),
            std::upper_bound(entries_.begin(), entries_.end(), Entry{key, INT32_MAX})};
  }

  std::vector<Entry> entries_;
  std::vector<int64_t> sizes_;
};

bool is_same_name(const std::string& a, const std::string& b) { return strcasecmp(a.c_str(), b.c_str()) == 0; }

}  // namespace

std::optional<Dataset> try_to_load(const Loader& load, const DataRequest& request, const LoadObserver& observer) try {
  return load(request, observer);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::data && error.kind() != ErrorKind::usage) throw;
  return std::nullopt;
}

Source Source::of(const Dataset& data, const Domain& domain, const DataRequest& request) {
  Source source{{.domains = domain.drawn_from}, domain.name};
  source.move_to(request);
  const auto list = [&](const std::vector<int32_t>& rows, Split side) {
    for (const int32_t row : rows) source.images.push_back({data.ids[row], data.labels[row], side});
  };
  list(domain.train, Split::train);
  list(domain.test, request.scored_side());
  list(domain.set_aside, Split::test);
  return source;
}

void Source::move_to(const DataRequest& place) {
  // So that it can be found from any working folder.
  const auto absolute = [](const std::string& path) {
    std::error_code absent;
    return path != "demo" && std::filesystem::exists(path, absent) ? std::filesystem::absolute(path).string() : path;
  };
  request.source = absolute(place.source);
  request.image_root = absolute(place.image_root);
  request.benchmark = place.benchmark;
  request.layout = place.layout;
  request.validation = place.validation;
}

int64_t Source::test_count() const {
  return std::count_if(images.begin(), images.end(),
                       [&](const SeenImage& image) { return is_scored && image.side == request.scored_side(); });
}

void Origin::add(Source source) {
  if (!sources.empty()) {
    Sides moved;
    for (const SeenImage& image : source.images) moved.add(image.id, image.side);
    for (Source& earlier : sources) {
      std::erase_if(earlier.images, [&](const SeenImage& image) { return moved.of(image.id) == image.side; });
    }
    std::erase_if(sources, [](const Source& earlier) { return earlier.images.empty(); });
  }
  sources.push_back(std::move(source));
}

int64_t Origin::test_count() const {
  int64_t count = 0;
  for (const Source& source : sources) count += source.test_count();
  return count;
}

std::vector<int> History::latest_domains() const {
  std::vector<int> domains;
  for (const std::vector<int>& task : std::span(results.tasks).subspan(first_latest_task)) {
    domains.insert(domains.end(), task.begin(), task.end());
  }
  return domains;
}

std::vector<std::string> History::latest_data_domains() const {
  std::vector<std::string> names;
  for (const int domain : latest_domains()) {
    for (const std::string& name : origins[domain].last_source().domains()) {
      if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
    }
  }
  return names;
}

Sides History::sides() const {
  Sides sides;
  for (const SeenImage& image : inherited) sides.add(image.id, image.side);
  for (const Origin& origin : origins) {
    for (const Source& source : origin.sources) {
      for (const SeenImage& image : source.images) sides.add(image.id, image.side);
    }
  }
  return sides;
}

DataRequest History::request_to_find(DataRequest place, const DataRequest& common) const {
  place.image_size = common.image_size;
  place.bit_depth = common.bit_depth;
  place.threads = common.threads;
  place.cache = common.cache;
  place.classes = results.classes;
  place.use = DataUse::scoring;
  place.skip_damaged = place.may_be_renamed = true;
  return place;
}

std::vector<Match> History::match(const Dataset& data, bool by_name_only) const {
  struct Candidate {
    bool shares_most, is_namesake;
    int64_t shared, shared_training;
    size_t loaded;
    int known;
  };
  const Owners owners(origins);
  std::vector<Candidate> candidates;
  std::vector<Match> matches;
  for (const Domain& domain : data.domains) {
    std::map<int, int64_t> trained = owners.count(data, domain.train), tested = owners.count(data, domain.test);
    for (int known = 0; known < std::ssize(origins); ++known) {
      const std::vector<Source>& sources = origins[known].sources;
      const bool is_namesake = is_same_name(results.domains[known], domain.name) ||
                               (!sources.empty() && is_same_name(sources.back().name, domain.name));
      const int64_t shared = trained[known] + tested[known];
      const int64_t smaller = std::min(owners.size_of(known), std::ssize(domain.train) + std::ssize(domain.test));
      const bool shares_most = !by_name_only && !results.is_class_incremental() && 2 * shared > smaller;
      if (!shares_most && !is_namesake) continue;
      candidates.push_back({shares_most, is_namesake, shared, trained[known], matches.size(), known});
    }
    matches.push_back({.new_training = std::ssize(domain.train)});
  }

  std::stable_sort(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
    return std::tie(a.shares_most, a.is_namesake, a.shared) > std::tie(b.shares_most, b.is_namesake, b.shared);
  });
  std::vector<bool> is_taken(origins.size());
  for (const Candidate& best : candidates) {
    Match& match = matches[best.loaded];
    if (match.domain || is_taken[best.known]) continue;
    is_taken[best.known] = true;
    match = {best.known, best.is_namesake, match.new_training - best.shared_training};
  }
  return matches;
}

}  // namespace holdfast
