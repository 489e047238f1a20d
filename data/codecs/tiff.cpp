// TIFF, through libtiff.
#include <tiffio.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>

#include "data/codecs/codecs.h"
#include "data/codecs/inflate.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

static_assert(std::endian::native == std::endian::little, "libtiff's packed pixels are taken as R, G, B, A bytes");

// The first page of a TIFF file in memory.
class TiffReader {
 public:
  explicit TiffReader(std::string_view bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    // Without handlers, libtiff prints.
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, message_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_warning_of_damage, message_);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), tmsize_t{1} << 31);
    tiff_.reset(TIFFClientOpenExt("", "r", this, read, read, seek, close, length, nullptr, nullptr, options.get()));
    if (!tiff_) fail_with_message();
    if (const uint16_t format = field(TIFFTAG_SAMPLEFORMAT);
        format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) {
      fail(ErrorKind::data, "its samples are signed or floating-point, so their range is unknown");
    }
    if (TIFFRGBAImageBegin(&image_, tiff_.get(), /*stop on error*/ 1, message_) == 0) fail_with_message();
    end_.reset(&image_);
  }

  ImageHeader header() const {
    return {checked_size(image_.width, image_.height),
            image_.orientation <= 8 ? std::max<int>(image_.orientation, 1) : 1};
  }

  Image decode(ImageSize size) {
    Image image = Image::allocate(size);
    image_.req_orientation = image_.orientation;  // as stored: libtiff can mirror an image, but not turn it
    message_[0] = '\0';                           // some codecs report damage, make up pixels and go on
    if (TIFFRGBAImageGet(&image_, reinterpret_cast<uint32_t*>(image.row(0)), size.width, size.height) == 0 ||
        message_[0] != '\0') {
      fail_with_message();
    }
    if (const uint16_t coding = field(TIFFTAG_COMPRESSION);
        coding == COMPRESSION_ADOBE_DEFLATE || coding == COMPRESSION_DEFLATE) {
      check_zlib_streams();
    }
    // libtiff multiplies colours by their alpha, except for interleaved gray.
    image.has_alpha =
        image_.alpha == EXTRASAMPLE_UNASSALPHA && image_.photometric != PHOTOMETRIC_RGB && image_.isContig != 0;
    if (image_.alpha != 0 && !image.has_alpha) add_white(image);
    return image;
  }

 private:
  uint16_t field(uint32_t tag) const {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  // libtiff stops once it has a strip's bytes, so it misses the checksum of a stream that damage has made longer.
  void check_zlib_streams() const {
    constexpr size_t kSurplus = 1 << 20;  // some writers pad a strip with rows that the image does not have
    TIFF* tiff = tiff_.get();
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    Inflater inflater((is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff)) + kSurplus);
    for (uint32_t i = 0, count = is_tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff); i < count; ++i) {
      const size_t start = std::min<size_t>(TIFFGetStrileOffset(tiff, i), bytes_.size());
      std::string stream(bytes_.substr(start, TIFFGetStrileByteCount(tiff, i)));
      if (field(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB) {
        TIFFReverseBits(reinterpret_cast<uint8_t*>(stream.data()), std::ssize(stream));
      }
      inflater.unpack(stream);
    }
  }

  static void add_white(Image& image) {
    for (uint8_t *pixel = image.row(0), *end = image.row(image.size.height); pixel != end; pixel += 4) {
      for (int c = 0; c < 3; ++c) pixel[c] = std::min(pixel[c] + 255 - pixel[3], 255);
    }
  }

  [[noreturn]] void fail_with_message() const {
    fail(ErrorKind::data, "{}", message_[0] != '\0' ? message_ : "the file is cut short or damaged");
  }

  static int keep_message(TIFF* /*tiff*/, void* message, const char* /*module*/, const char* format, va_list values) {
    std::vsnprintf(static_cast<char*>(message), sizeof message_, format, values);
    return 1;
  }
  // Those of the JPEG, fax and PackBits codecs. The others are quirks of writers.
  static int keep_warning_of_damage(TIFF* tiff, void* message, const char* module, const char* format, va_list values) {
    char warning[sizeof message_];
    keep_message(tiff, warning, module, format, values);
    for (const char* start : {"Corrupt JPEG data: bad", "Corrupt JPEG data: found", "Corrupt JPEG data: premature",
                              "Premature", "Line length mismatch", "Discarding"}) {
      if (std::string_view(warning).starts_with(start)) std::memcpy(message, warning, sizeof warning);
    }
    return 1;
  }
  static tmsize_t read(thandle_t handle, void* target, tmsize_t count) {
    auto& self = *static_cast<TiffReader*>(handle);
    const size_t copied = self.bytes_.copy(static_cast<char*>(target), count, std::min(self.at_, self.bytes_.size()));
    self.at_ += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    auto& self = *static_cast<TiffReader*>(handle);
    return self.at_ = offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? self.at_ : self.bytes_.size());
  }
  static int close(thandle_t /*handle*/) { return 0; }
  static toff_t length(thandle_t handle) { return static_cast<TiffReader*>(handle)->bytes_.size(); }

  std::string_view bytes_;
  size_t at_ = 0;
  char message_[1024] = {};  // the size that TIFFRGBAImageBegin asks for
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
  TIFFRGBAImage image_{};
  std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> end_{nullptr, TIFFRGBAImageEnd};
};

ImageHeader read_header(std::string_view bytes) { return TiffReader(bytes).header(); }
Image decode(std::string_view bytes, ImageSize size) { return TiffReader(bytes).decode(size); }

}  // namespace

const Codec kTiffCodec{read_header, decode};

}  // namespace holdfast
