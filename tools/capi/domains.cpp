#include "tools/capi/domains.h"

#include <map>
#include <set>

#include "data/codecs/bit_depth.h"
#include "data/limits.h"
#include "data/scenario/digest.h"
#include "kernels/backend/host/host_memory.h"
#include "methods/trainer/data_options.h"
#include "tools/capi/boundary.h"
#include "tools/capi/images.h"

namespace holdfast::capi {
namespace {

// Files hold names as JSON, so any other bytes would come back changed.
void check_name(const char* name, std::string_view what) {
  if (*required(name, what) == '\0') fail(ErrorKind::usage, "{} is empty", what);
  try {
    static_cast<void>(std::filesystem::path(name).u16string());
  } catch (const std::filesystem::filesystem_error&) {
    fail(ErrorKind::usage, "{} is not in UTF-8", what);
  }
}

std::string describe_image(const holdfast_domain& domain, const holdfast_samples& samples) {
  return fmt::format("{}'s {} image", domain.name, &samples == &domain.train ? "training" : "test");
}

void check_samples(const holdfast_domain& domain, const holdfast_samples& samples) {
  const std::string what = describe_image(domain, samples);
  if (samples.count < 0 || samples.count > limits::kFiles) {
    fail(ErrorKind::usage, "the count of {}s is {}, not 0 to {}", what, samples.count, limits::kFiles);
  }
  if (samples.count == 0) return;
  required(samples.pictures, fmt::format("the pointer to {}s", what));
  required(samples.labels, fmt::format("the pointer to the labels of {}s", what));
  const int32_t classes = domain.class_count > 0 ? domain.class_count : limits::kClasses;
  for_each_image(what, 0, samples.count, 1, [&](int64_t i) {
    check_image(samples.pictures[i]);
    const int32_t label = samples.labels[i];
    if (label < 0 || label >= classes) fail(ErrorKind::usage, "its label is {}, not 0 to {}", label, classes - 1);
  });
}

void check_domain(const holdfast_domain& domain) {
  check_name(domain.name, "a domain's name");
  if (domain.class_count < 0 || domain.class_count > limits::kClasses ||
      (domain.classes == nullptr) != (domain.class_count == 0)) {
    fail(ErrorKind::usage, "{} has a class_count of {}; give 1 to {} classes, or NULL and 0", domain.name,
         domain.class_count, limits::kClasses);
  }
  std::set<std::string_view> names;
  for (const char* name : std::span(domain.classes, domain.class_count)) {
    check_name(name, fmt::format("{}'s class {}", domain.name, names.size()));
    if (!names.insert(name).second) fail(ErrorKind::usage, "{} lists the class '{}' twice", domain.name, name);
  }
  check_samples(domain, domain.train);
  check_samples(domain, domain.test);
}

// The run's classes, which grow by those that a domain brings.
class ClassTable {
 public:
  explicit ClassTable(const std::vector<std::string>& known) {
    for (const std::string& name : known) index_of(name);
  }

  void append_labels(const holdfast_domain& domain, std::vector<int32_t>& labels) {
    std::vector<int32_t> indices;
    for (const char* name : std::span(domain.classes, domain.class_count)) indices.push_back(index_of(name));
    for (const holdfast_samples& samples : {domain.train, domain.test}) {
      for (const int32_t label : std::span(samples.labels, samples.count)) {
        labels.push_back(indices.empty() ? numbered(label) : indices[label]);
      }
    }
  }

  std::vector<std::string> names;

 private:
  int32_t index_of(const std::string& name) {
    const auto [entry, is_new] = indices_.emplace(name, names.size());
    if (is_new) names.push_back(name);
    if (names.size() > limits::kClasses) fail(ErrorKind::usage, "a run has at most {} classes", limits::kClasses);
    return entry->second;
  }

  int32_t numbered(int32_t label) {
    for (int32_t next = std::ssize(names); next <= label; ++next) {
      if (index_of(std::to_string(next)) != next) {
        fail(ErrorKind::usage, "the new label {0} needs a name, since another class is named '{0}'", next);
      }
    }
    return label;
  }

  std::map<std::string, int32_t> indices_;
};

Dataset dataset_of(std::span<const holdfast_domain> domains, const DataRequest& request) {
  Dataset data;
  ClassTable classes(request.classes);
  for (const holdfast_domain& domain : domains) classes.append_labels(domain, data.labels);
  data.classes = std::move(classes.names);

  std::optional<ImageSize> common;  // which they must all have, if they are to decide the size
  if (!request.image_size) {
    for_each_image(describe_image(domains[0], domains[0].train), 0, 1, 1,
                   [&](int64_t i) { common = measure(domains[0].train.pictures[i]); });
  }
  data.size = common ? request.size_for(*common) : *request.image_size;
  const auto pixels = allocate_host(data.rows() * data.size.bytes(), {"the images", "lower --image-size"});
  data.pixels = pixels;
  data.ids.resize(data.rows());
  data.bit_depth = request.bit_depth;
  std::vector<uint16_t> brightest(data.rows());

  int32_t next_row = 0;
  const auto write = [&](const holdfast_domain& domain, const holdfast_samples& samples) {
    std::vector<int32_t> rows(samples.count);
    for (int32_t& row : rows) row = next_row++;
    for_each_image(describe_image(domain, samples), 0, samples.count, request.threads, [&](int64_t i) {
      const auto [own, its_brightest] =
          write_image(samples.pictures[i], data.size, data.bit_depth.value_or(kFullBitDepth),
                      pixels.get() + rows[i] * data.size.bytes());
      brightest[rows[i]] = its_brightest;
      const uint64_t digest = image_digest(as_text(data.image(rows[i]), data.size.bytes()));
      data.ids[rows[i]] = {digest, digest};
      if (common && own != *common) {
        fail(ErrorKind::usage, "it is {} and the first is {}; give the option image-size, to which all are resized",
             to_string(own), to_string(*common));
      }
    });
    return rows;
  };
  for (const holdfast_domain& domain : domains) {
    data.domains.push_back({domain.name, write(domain, domain.train), write(domain, domain.test)});
  }
  const auto deepest = std::max_element(brightest.begin(), brightest.end());
  if (request.bit_depth || request.use != DataUse::learning || deepest == brightest.end() || *deepest == 0) return data;
  DataRequest measured = request;
  data.bit_depth = measured.bit_depth = bit_depth_of(*deepest);
  return data.bit_depth == kFullBitDepth ? data : dataset_of(domains, measured);
}

}  // namespace

GivenDomains::GivenDomains(std::span<const holdfast_domain> domains, std::span<const std::string> earlier) {
  int64_t images = 0;
  for (const holdfast_domain& domain : domains) {
    check_domain(domain);
    images += domain.train.count + domain.test.count;
    if (images > limits::kFiles) fail(ErrorKind::usage, "one call takes at most {} images", limits::kFiles);
    if (domain.train.count == 0 && std::find(earlier.begin(), earlier.end(), domain.name) == earlier.end()) {
      fail(ErrorKind::usage, "{} has no training images, and is no earlier domain to score", domain.name);
    }
    (domain.train.count > 0 ? to_learn_ : to_score_).push_back(domain);
  }
  if (to_learn_.empty()) fail(ErrorKind::usage, "no domain has training images");
}

Dataset GivenDomains::load(const DataRequest& request, const LoadObserver& observer) const {
  if (request.use != DataUse::learning) {
    std::vector<holdfast_domain> named = to_score_;
    if (request.use == DataUse::as_listed) named.insert(named.end(), to_learn_.begin(), to_learn_.end());
    std::erase_if(named, [&](const holdfast_domain& domain) {
      return !request.domains.empty() && std::count(request.domains.begin(), request.domains.end(), domain.name) == 0;
    });
    if (!named.empty()) return dataset_of(named, request);
    if (request.source == kInMemory) fail(ErrorKind::data, "its images were not given again");
    return load_dataset(request, observer);
  }
  Dataset data = dataset_of(to_learn_, request);
  for (size_t i = request.classes.size(); !request.classes.empty() && i < data.classes.size(); ++i) {
    observer.notice(fmt::format("the class '{}' is new to the run, and takes the index {}", data.classes[i], i));
  }
  DataRequest none_held_back = request;
  none_held_back.test_fraction = none_held_back.validation = 0;
  hold_out(data, none_held_back, observer);
  return data;
}

}  // namespace holdfast::capi
