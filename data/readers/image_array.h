// Pictures that lie in one block of bytes, in any order of the axes.
#pragma once

#include "data/codecs/image.h"
#include "data/readers/listing.h"
#include "data/scenario/digest.h"

namespace holdfast {

struct PictureArray {
  std::shared_ptr<const void> owner;  // keeps `first` valid
  const uint8_t* first = nullptr;
  int64_t count = 0, step = 0;  // step: the bytes from one picture to the next
  ImageSize size;
  Picture::Strides strides{};

  Picture picture(int64_t row) const { return Picture::from_rgb(first + row * step, size, strides); }
};

struct LabelledArray {
  PictureArray pictures;
  std::vector<int32_t> labels;
};

// A sample with a row comes from the array of its file; any other is a picture file.
struct ArrayPictures : PictureSource {
  ImageSize measure(const Sample& sample) const override {
    return sample.row < 0 ? PictureSource::measure(sample) : arrays.at(sample.file).size;
  }
  uint64_t read(const Sample& sample, ImageSize size, std::byte* rgb) const override {
    if (sample.row < 0) return PictureSource::read(sample, size, rgb);
    Picture original = picture(sample);
    const uint64_t digest = picture_digest(as_text(original.pixels.get(), 4 * original.area()));
    write_resized(std::move(original), size, rgb);
    return digest;
  }
  virtual Picture picture(const Sample& sample) const { return arrays.at(sample.file).picture(sample.row); }

  std::map<std::string, PictureArray> arrays;
};

}  // namespace holdfast
