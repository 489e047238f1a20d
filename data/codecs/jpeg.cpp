// JPEG, through libjpeg-turbo or plain libjpeg.
#include <algorithm>
#include <csetjmp>
#include <cstdio>

// These need <cstdio> first, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "data/codecs/codecs.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

#ifdef JCS_ALPHA_EXTENSIONS
constexpr J_COLOR_SPACE kColors = JCS_EXT_RGBA;
#else
constexpr J_COLOR_SPACE kColors = JCS_RGB;
#endif

// From three bytes a pixel to four, in place.
void spread_pixels(uint8_t* row, int64_t width) {
  for (int64_t x = width - 1; x > 0; --x) std::copy_backward(row + 3 * x, row + 3 * x + 3, row + 4 * x + 3);
}

class JpegReader {
 public:
  explicit JpegReader(std::string_view bytes) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = &escape_;
    errors_.error_exit = stop;
    errors_.emit_message = stop_on_damage;
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, UINT16_MAX);
      jpeg_read_header(&jpeg_, TRUE);
    });
  }

  ImageHeader header() const {
    return {checked_size(jpeg_.image_width, jpeg_.image_height),
            orientation_in(segment(kExifMark), segment("http://ns.adobe.com/xap/1.0/"))};
  }

  Image decode(ImageSize size) {
    const bool inks = jpeg_.num_components == 4;
    jpeg_.out_color_space = inks ? JCS_CMYK : kColors;
    Image image = Image::allocate(size);
    guarded([&] {
      jpeg_start_decompress(&jpeg_);
      while (jpeg_.output_scanline < jpeg_.output_height) {
        uint8_t* row = image.row(jpeg_.output_scanline);
        jpeg_read_scanlines(&jpeg_, &row, 1);
        if (jpeg_.output_components == 3) spread_pixels(row, size.width);
      }
    });
    // Inks are stored inverted, as Adobe does.
    for (uint8_t *pixel = image.row(0), *end = image.row(size.height); inks && pixel != end; pixel += 4) {
      for (int c = 0; c < 3; ++c) pixel[c] = scale_sample(pixel[c] * pixel[3], 255 * 255);
    }
    return image;
  }

 private:
  // The first APP1 segment that opens with `mark`.
  std::string_view segment(std::string_view mark) const {
    for (const jpeg_marker_struct* saved = jpeg_.marker_list; saved != nullptr; saved = saved->next) {
      const std::string_view data(reinterpret_cast<const char*>(saved->data), saved->data_length);
      if (data.starts_with(mark)) return data;
    }
    return {};
  }

  // libjpeg leaves by longjmp, so `action` must own nothing.
  template <class Action>
  void guarded(Action action) {
    if (setjmp(escape_) == 0) return action();
    if (errors_.msg_code == JWRN_JPEG_EOF) fail(ErrorKind::data, "the file is cut short");
    char message[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message);
    fail(errors_.msg_code == JERR_OUT_OF_MEMORY ? ErrorKind::memory : ErrorKind::data, "{}", message);
  }

  static void stop(j_common_ptr jpeg) { std::longjmp(*static_cast<std::jmp_buf*>(jpeg->client_data), 1); }

  // After these warnings libjpeg would make up pixels. The others are quirks of cameras.
  static void stop_on_damage(j_common_ptr jpeg, int /*level*/) {
    constexpr int kDamage[] = {JWRN_JPEG_EOF,       JWRN_HIT_MARKER,  JWRN_HUFF_BAD_CODE,
                               JWRN_ARITH_BAD_CODE, JWRN_MUST_RESYNC, JWRN_BOGUS_PROGRESSION};
    if (std::find(std::begin(kDamage), std::end(kDamage), jpeg->err->msg_code) != std::end(kDamage)) stop(jpeg);
  }

  std::jmp_buf escape_;
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct jpeg_{};
  std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> destroy_{&jpeg_, jpeg_destroy_decompress};
};

ImageHeader read_header(std::string_view bytes) { return JpegReader(bytes).header(); }

Image decode(std::string_view bytes, const ImageHeader& header, int /*bit_depth*/) {
  return JpegReader(bytes).decode(header.size);
}

}  // namespace

const Codec kJpegCodec{read_header, decode};

}  // namespace holdfast
