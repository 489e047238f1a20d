#include "data/listing.h"

#include "data/limits.h"
#include "data/load.h"
#include "data/picture/picture.h"
#include "kernels/common/error.h"

namespace holdfast {

ImageSize PictureSource::measure(const Sample& sample) const { return measure_picture(sample.file); }

void PictureSource::read(const Sample& sample, ImageSize size, std::byte* rgb) const {
  load_picture(sample.file, size, rgb);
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
    fail(ErrorKind::data, "the data set is over the limit of {} pictures, at {}", limits::kFiles, sample.path());
  }
  samples.push_back(std::move(sample));
}

}  // namespace holdfast
