#include "data/loader/load.h"

#include "data/codecs/image.h"
#include "data/datasets/benchmarks.h"
#include "data/loader/decode.h"
#include "data/loader/inspect.h"
#include "data/readers/layouts.h"
#include "data/scenario/arrange.h"
#include "data/scenario/checks.h"
#include "data/scenario/holdout.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

void check_request(const DataRequest& request) {
  if (!(request.validation >= 0 && request.validation < 1)) {
    fail(ErrorKind::usage, "--validation must be at least 0 and below 1, not {}", request.validation);
  }
  if (!(request.test_fraction > 0 && request.test_fraction < 1)) {
    fail(ErrorKind::usage, "--test-fraction must lie between 0 and 1, not {}", request.test_fraction);
  }
  try {
    if (request.image_size) checked_size(request.image_size->width, request.image_size->height);
  } catch (const Error& error) {
    fail(ErrorKind::usage, "--image-size: {}", error.what());
  }
}

// An Error is one line, so several errors reach the user as notices first.
void fail_on(const std::vector<std::string>& errors, const LoadObserver& observer, size_t most) {
  if (errors.empty()) return;
  if (errors.size() == 1) fail(ErrorKind::data, "{}", errors[0]);
  for (size_t i = 0; i < std::min(errors.size(), most); ++i) observer.notice("error: " + errors[i]);
  if (errors.size() > most) observer.notice("`holdfast data check` lists the other errors");
  fail(ErrorKind::data, "the data set has {} errors; the first: {}", errors.size(), errors[0]);
}

// `most` bounds the lines spent on each kind of finding.
Inspection inspect(DataRequest request, const LoadObserver& observer, size_t most) {
  check_request(request);
  Findings findings(observer.notice);
  Listing listing = request.benchmark.empty() ? list_source(request, findings) : list_benchmark(request, findings);
  if (listing.samples.empty()) {
    fail_on(findings.errors(), observer, most);
    fail(ErrorKind::data, "found no labelled images in {}; they belong in folders named DOMAIN/train/CLASS, or in a {}",
         request.source, "manifest with the columns path and label");
  }
  arrange_classes(listing, request, findings);
  arrange_domains(listing, request, findings);
  arrange_splits(listing, request, findings);

  const ImageSize size = choose_size(listing, request);
  const Decoded decoded = decode_samples(listing, size, request, observer);
  std::vector<bool> damaged(listing.samples.size());
  for (const auto& [row, cause] : decoded.failures) {
    damaged[row] = true;
    const std::string message = listing.origin(listing.samples[row]) + cause;
    request.skip_damaged ? findings.notice("skipped {}", message) : findings.error("{}", message);
  }
  if (!decoded.failures.empty() && !request.skip_damaged) {
    findings.notice("{} cannot be read; to leave out such files, give --skip-damaged on",
                    counted(decoded.failures.size(), "image"));
  }

  Dataset dataset{.size = size,
                  .classes = listing.classes.names(),
                  .pixels = decoded.rows.pixels(),
                  .bit_depth = decoded.bit_depth};
  for (const std::string& name : listing.domains.names()) {
    dataset.domains.push_back({.name = name, .is_held_back = listing.held_back.contains(name)});
  }
  for (const Sample& sample : listing.samples) {
    const auto row = static_cast<int32_t>(dataset.rows());
    dataset.labels.push_back(sample.label);
    dataset.ids.push_back(decoded.rows.records()[row].id);
    if (damaged[row] && request.use != DataUse::as_listed) continue;
    if (sample.split == Split::train) dataset.domains[sample.domain].train.push_back(row);
    if (sample.split == Split::test) dataset.domains[sample.domain].test.push_back(row);
  }
  check_duplicates(listing, decoded.rows.records(), most, findings);
  if (request.use == DataUse::learning) {
    hold_out(dataset, request, observer);
    for (const Domain& domain : dataset.domains) {
      for (const int32_t row : domain.test) listing.samples[row].split = Split::test;
      for (const int32_t row : domain.set_aside) listing.samples[row].split = Split::none;
    }
    check_classes(dataset, !request.extends_run, findings);
  }
  return {std::move(dataset), std::move(listing), std::move(damaged), findings.errors()};
}

}  // namespace

Inspection inspect_dataset(const DataRequest& request, const LoadObserver& observer) {
  return inspect(request, observer, SIZE_MAX);
}

Dataset load_dataset(const DataRequest& request, const LoadObserver& observer) {
  constexpr size_t kMostLines = 10;
  Inspection inspection = inspect(request, observer, kMostLines);
  fail_on(inspection.errors, observer, kMostLines);
  return std::move(inspection.dataset);
}

uint16_t load_image(const std::filesystem::path& file, ImageSize size, int bit_depth, std::byte* pixels) {
  return write_resized(ImageFile(file).decode(bit_depth), size, pixels);
}

}  // namespace holdfast
