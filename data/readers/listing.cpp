#include "data/readers/listing.h"

#include "data/codecs/image.h"
#include "data/limits.h"
#include "data/scenario/digest.h"
#include "kernels/base/error.h"

namespace holdfast {

ImageSize ImageSource::measure(const Sample& sample) const {
  const ImageHeader header = read_image_header(sample.file);
  return oriented(header.size, header.orientation);
}

ImageFacts ImageSource::read(const Sample& sample, ImageSize size, int bit_depth, std::byte* rgb) const {
  const ImageFile file(sample.file);
  return {image_digest(file.bytes()), write_resized(file.decode(bit_depth), size, rgb)};
}

int32_t NameTable::add(std::string_view name) {
  if (const auto found = indices_.find(name); found != indices_.end()) return found->second;
  if (size() == limit_) fail(ErrorKind::data, "the data set is over the limit of {} {}, at '{}'", limit_, what_, name);
  names_.emplace_back(name);
  return indices_[names_.back()] = size() - 1;
}

void NameTable::assign(std::vector<std::string> names) {
  names_ = std::move(names);
  indices_.clear();
  for (int32_t i = 0; i < size(); ++i) indices_.emplace(names_[i], i);
}

Listing::Listing() : domains("domains", limits::kDomains), classes("classes", limits::kClasses) {}

void Listing::add(Sample sample) {
  if (std::ssize(samples) == limits::kFiles) {
    fail(ErrorKind::data, "the data set is over the limit of {} images, at {}", limits::kFiles, sample.path());
  }
  samples.push_back(std::move(sample));
}

void Listing::number_classes() {
  std::vector<std::string> names;
  for (const Sample& sample : samples) {
    while (std::ssize(names) <= sample.label) names.push_back(std::to_string(names.size()));
  }
  classes.assign(std::move(names));
  numbered = true;
}

std::string Listing::origin(const Sample& sample) const {
  return sample.list < 0 ? "" : fmt::format("{}:{}: ", lists[sample.list], sample.line);
}

std::vector<Range> Listing::domain_rows() const {
  std::vector<Range> ranges;
  for (int64_t row = 0; row < std::ssize(samples); ++row) {
    if (row == 0 || samples[row].domain != samples[row - 1].domain) ranges.push_back({row, row});
    ++ranges.back().end;
  }
  return ranges;
}

bool is_class_number(int64_t label) { return label >= 0 && label < limits::kClasses; }

std::string describe_bad_class_number(std::string_view label) {
  return fmt::format("an integer label is its class's index, and '{}' is not within the limits of 0 to {}", label,
                     limits::kClasses - 1);
}

}  // namespace holdfast
