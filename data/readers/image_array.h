// Images that lie in one block of bytes, in any order of the axes.
#pragma once

#include "data/codecs/image.h"
#include "data/readers/listing.h"
#include "data/scenario/digest.h"

namespace holdfast {

struct ImageArray {
  std::shared_ptr<const void> owner;  // keeps `first` valid
  const uint8_t* first = nullptr;
  int64_t count = 0, step = 0;  // step: the bytes from one image to the next
  ImageSize size;
  Image::Strides strides{};

  Image image(int64_t row) const { return Image::from_rgb(first + row * step, size, strides); }
};

struct LabelledArray {
  ImageArray images;
  std::vector<int32_t> labels;
};

// A sample with a row comes from the array of its file; any other is an image file.
struct ArrayImages : ImageSource {
  ImageSize measure(const Sample& sample) const override {
    return sample.row < 0 ? ImageSource::measure(sample) : arrays.at(sample.file).size;
  }
  ImageFacts read(const Sample& sample, ImageSize size, int bit_depth, std::byte* rgb) const override {
    if (sample.row < 0) return ImageSource::read(sample, size, bit_depth, rgb);
    Image original = image(sample);
    const uint64_t digest = image_digest(as_text(original.pixels.get(), 4 * original.area()));
    write_resized(std::move(original), size, rgb);
    return {digest};
  }
  virtual Image image(const Sample& sample) const { return arrays.at(sample.file).image(sample.row); }

  std::map<std::string, ImageArray> arrays;
};

}  // namespace holdfast
