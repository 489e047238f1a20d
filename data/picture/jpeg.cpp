// JPEG, through libjpeg-turbo. Unlike stb_image it is safe on damaged tables, notices damaged data, and reads webcam
// frames, which leave their tables out.
#include <csetjmp>
#include <cstdio>

// These need <cstdio> first, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "data/picture/codecs.h"
#include "kernels/common/error.h"

namespace holdfast {
namespace {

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
      jpeg_read_header(&jpeg_, TRUE);
    });
  }

  ImageSize size() const { return checked_size(jpeg_.image_width, jpeg_.image_height); }

  Picture decode(ImageSize size) {
    const bool inks = jpeg_.num_components == 4;
    jpeg_.out_color_space = inks ? JCS_CMYK : JCS_EXT_RGBA;
    Picture picture = Picture::allocate(size);
    guarded([&] {
      jpeg_start_decompress(&jpeg_);
      while (jpeg_.output_scanline < jpeg_.output_height) {
        uint8_t* row = picture.row(jpeg_.output_scanline);
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
    });
    // Inks are stored inverted, as Adobe does.
    for (uint8_t *pixel = picture.row(0), *end = picture.row(size.height); inks && pixel != end; pixel += 4) {
      for (int c = 0; c < 3; ++c) pixel[c] = scale_sample(pixel[c] * pixel[3], 255 * 255);
    }
    return picture;
  }

 private:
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
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) {
      stop(jpeg);
    }
  }

  std::jmp_buf escape_;
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct jpeg_{};
  std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> destroy_{&jpeg_, jpeg_destroy_decompress};
};

PictureHeader read_header(std::string_view bytes) { return {JpegReader(bytes).size(), exif_orientation(bytes)}; }
Picture decode(std::string_view bytes, ImageSize size) { return JpegReader(bytes).decode(size); }

}  // namespace

const Codec kJpegCodec{read_header, decode};

}  // namespace holdfast
