#include "data/load.h"

#include "data/arrange.h"
#include "data/layouts/layouts.h"
#include "data/picture/picture.h"
#include "kernels/common/error.h"
#include "kernels/common/host_memory.h"

namespace holdfast {

Dataset load_dataset(const DataRequest& request, const LoadObserver& observer) {
  Findings findings(observer.notice);
  Listing listing = list_source(request, findings);
  if (listing.samples.empty()) fail(ErrorKind::data, "found no pictures in class folders under {}", request.source);
  arrange_classes(listing, request, findings);
  arrange_domains(listing, request, findings);
  arrange_splits(listing, request, findings);

  Dataset dataset{.classes = listing.classes.names()};
  const int64_t rows = std::ssize(listing.samples);
  if (request.image_size) {
    dataset.size = *request.image_size;
  } else {
    int side = 0;
    for (int64_t row = 0; row < rows; row += rows / 64 + 1) {
      const ImageSize size = listing.source->measure(listing.samples[row]);
      side = std::min(std::max({side, size.width, size.height}), request.largest_side);
    }
    dataset.size = {side, side};
  }
  const auto pixels = allocate_host(rows * dataset.size.bytes(), {"the data set", "lower --image-size"});
  int64_t done = 0;
#pragma omp parallel for schedule(dynamic, 16) num_threads(request.threads)
  for (int64_t row = 0; row < rows; ++row) {
    try {
      listing.source->read(listing.samples[row], dataset.size, pixels.get() + row * dataset.size.bytes());
    } catch (const Error& error) {
#pragma omp critical
      findings.error("{}", error.what());
    }
#pragma omp critical
    observer.progress(++done, rows);
  }
  dataset.pixels = pixels;
  for (const std::string& name : listing.domains.names()) dataset.domains.push_back({.name = name});
  for (const Sample& sample : listing.samples) {
    Domain& domain = dataset.domains[sample.domain];
    if (sample.split != Split::val)
      (sample.split == Split::train ? domain.train : domain.test).push_back(dataset.rows());
    dataset.labels.push_back(sample.label);
  }
  for (const Domain& domain : dataset.domains) {
    if (domain.train.empty() || domain.test.empty()) findings.error("{} lacks training or test pictures", domain.name);
  }
  if (!findings.errors().empty()) fail(ErrorKind::data, "{}", findings.errors().front());
  return dataset;
}

void load_picture(const std::filesystem::path& file, ImageSize size, std::byte* pixels) {
  write_resized(read_picture(file), size, pixels);
}

}  // namespace holdfast
