// TIFF, through libtiff.
#include <tiffio.h>

#include <algorithm>
#include <bit>
#include <cstdio>

#include "data/picture/codecs.h"
#include "kernels/common/error.h"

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
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), tmsize_t{1} << 31);
    tiff_.reset(TIFFClientOpenExt("", "r", this, read, read, seek, close, length, nullptr, nullptr, options.get()));
    if (!tiff_) fail_with_message();
    uint16_t format = SAMPLEFORMAT_UINT;
    TIFFGetField(tiff_.get(), TIFFTAG_SAMPLEFORMAT, &format);
    if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) {
      fail(ErrorKind::data, "its samples are signed or floating-point, so their range is unknown");
    }
    if (TIFFRGBAImageBegin(&image_, tiff_.get(), /*stop on error*/ 1, message_) == 0) fail_with_message();
    end_.reset(&image_);
  }

  PictureHeader header() const {
    return {checked_size(image_.width, image_.height),
            image_.orientation <= 8 ? std::max<int>(image_.orientation, 1) : 1};
  }

  Picture decode(ImageSize size) {
    Picture picture = Picture::allocate(size);
    image_.req_orientation = image_.orientation;  // as stored: libtiff can mirror a picture, but not turn it
    if (TIFFRGBAImageGet(&image_, reinterpret_cast<uint32_t*>(picture.row(0)), size.width, size.height) == 0) {
      fail_with_message();
    }
    // libtiff multiplies colours by their alpha, except for interleaved gray.
    picture.has_alpha =
        image_.alpha == EXTRASAMPLE_UNASSALPHA && image_.photometric != PHOTOMETRIC_RGB && image_.isContig != 0;
    if (image_.alpha != 0 && !picture.has_alpha) add_white(picture);
    return picture;
  }

 private:
  static void add_white(Picture& picture) {
    for (uint8_t *pixel = picture.row(0), *end = picture.row(picture.size.height); pixel != end; pixel += 4) {
      for (int c = 0; c < 3; ++c) pixel[c] = std::min(pixel[c] + 255 - pixel[3], 255);
    }
  }

  [[noreturn]] void fail_with_message() const {
    fail(ErrorKind::data, "{}", message_[0] != '\0' ? message_ : "the file is cut short or damaged");
  }

  static int keep_message(TIFF* /*tiff*/, void* message, const char* /*module*/, const char* format, va_list values) {
    if (message != nullptr) std::vsnprintf(static_cast<char*>(message), sizeof message_, format, values);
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

PictureHeader read_header(std::string_view bytes) { return TiffReader(bytes).header(); }
Picture decode(std::string_view bytes, ImageSize size) { return TiffReader(bytes).decode(size); }

}  // namespace

const Codec kTiffCodec{read_header, decode};

}  // namespace holdfast
