#include "data/scenario/checks.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "data/loader/summary.h"

namespace holdfast {
namespace {

constexpr int kFewImages = 5;

using SamplePair = std::pair<const Sample*, const Sample*>;

void report_pairs(std::span<const SamplePair> pairs, std::string_view finding, size_t most, Findings& findings) {
  for (const auto& [first, second] : pairs.first(std::min(most, pairs.size()))) {
    findings.notice("the same image is {}: {} and {}", finding, first->path(), second->path());
  }
  if (pairs.size() > most) {
    findings.notice("and {} more {}; `holdfast data check` lists them", pairs.size() - most, finding);
  }
}

}  // namespace

void check_classes(const Dataset& dataset, bool needs_both_sides, Findings& findings) {
  std::vector<bool> occurs(dataset.classes.size());
  for (const int32_t label : dataset.labels) occurs[label] = true;
  std::vector<std::string> nowhere;
  std::vector<int32_t> labels;
  for (int32_t label = 0; label < std::ssize(occurs); ++label) {
    occurs[label] ? labels.push_back(label) : nowhere.push_back(dataset.classes[label]);
  }
  if (!nowhere.empty()) findings.notice("no domain has images of {}", some_of(nowhere, 20));
  if (dataset.classes.size() == 1)
    findings.notice("the only class is {}: there is nothing to learn", dataset.classes[0]);

  for (const Domain& domain : dataset.domains) {
    if (domain.train.empty() || domain.test.empty()) {
      if (!needs_both_sides) continue;
      if (!domain.train.empty() && domain.has_copies) {
        findings.notice("{} cannot be scored: it has no image that is not also a training image", domain.name);
        continue;
      }
      findings.error("the domain {} has no {}; add some, or leave it out with --domains", domain.name,
                     domain.train.empty() ? "training images" : "test images, and none could be held back");
      continue;
    }
    const auto train = count_by_class(dataset, domain.train), test = count_by_class(dataset, domain.test);
    const auto report = [&](std::string_view finding, auto applies) {
      std::vector<std::string> names;
      for (const int32_t label : labels) {
        if (applies(train[label], test[label])) names.push_back(dataset.classes[label]);
      }
      if (!names.empty()) findings.notice("{} has {} of {}", domain.name, finding, some_of(names, 20));
    };
    report("no images", [](int trained, int tested) { return trained == 0 && tested == 0; });
    report("no training images", [](int trained, int tested) { return trained == 0 && tested > 0; });
    report("no test images", [](int trained, int tested) { return trained > 0 && tested == 0; });
    report(fmt::format("fewer than {} training images", kFewImages),
           [](int trained, int /*tested*/) { return trained > 0 && trained < kFewImages; });
  }
}

void check_duplicates(const Listing& listing, std::span<const RowRecord> records, size_t most, Findings& findings) {
  // Sorted so that each run of equal images begins with a training image, if it has one.
  std::vector<std::tuple<uint64_t, Split, const Sample*>> order;
  for (size_t row = 0; const Sample& sample : listing.samples) {
    if (const uint64_t digest = records[row++].id.pixels) order.emplace_back(digest, sample.split, &sample);
  }
  std::sort(order.begin(), order.end());

  std::vector<SamplePair> leaks, conflicts;
  const Sample* first = nullptr;
  for (uint64_t previous = 0; const auto& [digest, split, sample] : order) {
    if (digest != std::exchange(previous, digest)) first = sample;
    if (first->split == Split::train && split == Split::test) leaks.emplace_back(first, sample);
    if (first->label != sample->label) conflicts.emplace_back(first, sample);
  }
  std::sort(leaks.begin(), leaks.end());
  std::sort(conflicts.begin(), conflicts.end());
  report_pairs(leaks, "in both train and test", most, findings);
  report_pairs(conflicts, "in two classes", most, findings);
}

}  // namespace holdfast
