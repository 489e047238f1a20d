// GIF, through giflib.
#include <gif_lib.h>

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "data/codecs/codecs.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

using Pixel = std::array<uint8_t, 4>;

// The first frame on its canvas.
class GifReader {
 public:
  explicit GifReader(std::string_view bytes) : rest_(bytes) {
    int error = 0;
    gif_.reset(DGifOpen(this, read, &error));
    if (!gif_) fail_damaged();
    for (GifRecordType record{}; check(DGifGetRecordType(gif_.get(), &record)), record != IMAGE_DESC_RECORD_TYPE;) {
      if (record != EXTENSION_RECORD_TYPE) fail(ErrorKind::data, "it has no frame");
      read_extension();
    }
    check(DGifGetImageDesc(gif_.get()));
  }

  // The canvas grows to hold the frame.
  ImageSize size() const {
    const GifImageDesc& frame = gif_->Image;
    checked_size(frame.Width, frame.Height);
    return checked_size(std::max(gif_->SWidth, frame.Left + frame.Width),
                        std::max(gif_->SHeight, frame.Top + frame.Height));
  }

  Image decode(ImageSize size) {
    const GifImageDesc& frame = gif_->Image;
    const std::array<Pixel, 256> colours = palette();
    Image image = Image::allocate(size);
    image.has_alpha = control_.TransparentColor != NO_TRANSPARENT_COLOR;
    if (size != ImageSize{frame.Width, frame.Height}) {  // as in Pillow: clear if any entry is, else the first entry
      const Pixel ground = colours[std::max(control_.TransparentColor, 0)];
      for (int64_t i = 0; i < image.area(); ++i) std::memcpy(image.row(0) + 4 * i, ground.data(), 4);
    }

    std::vector<GifPixelType> indices(frame.Width);
    const auto read_rows = [&](int first, int step) {
      for (int y = first; y < frame.Height; y += step) {
        check(DGifGetLine(gif_.get(), indices.data(), frame.Width));
        uint8_t* pixel = image.row(frame.Top + y) + 4 * frame.Left;
        for (const GifPixelType index : indices) std::memcpy(std::exchange(pixel, pixel + 4), &colours[index], 4);
      }
    };
    if (frame.Interlace) {
      for (const auto& [first, step] : {std::pair{0, 8}, {4, 8}, {2, 4}, {1, 2}}) read_rows(first, step);
    } else {
      read_rows(0, 1);
    }
    return image;
  }

 private:
  static void check(int status) {
    if (status != GIF_OK) fail_damaged();
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;  // its length, then its bytes
    check(DGifGetExtension(gif_.get(), &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) check(DGifExtensionToGCB(block[0], block + 1, &control_));
    while (block != nullptr) check(DGifGetExtensionNext(gif_.get(), &block));
  }

  // Entries that the file lacks are gray.
  std::array<Pixel, 256> palette() const {
    const ColorMapObject* map = gif_->Image.ColorMap != nullptr ? gif_->Image.ColorMap : gif_->SColorMap;
    std::array<Pixel, 256> colours{};
    for (int i = 0; i < std::ssize(colours); ++i) {
      const auto gray = static_cast<uint8_t>(i);
      const GifColorType colour =
          map != nullptr && i < map->ColorCount ? map->Colors[i] : GifColorType{gray, gray, gray};
      colours[i] = {colour.Red, colour.Green, colour.Blue,
                    static_cast<uint8_t>(i == control_.TransparentColor ? 0 : 255)};
    }
    return colours;
  }

  static int read(GifFileType* gif, GifByteType* target, int count) {
    std::string_view& rest = static_cast<GifReader*>(gif->UserData)->rest_;
    const size_t copied = rest.copy(reinterpret_cast<char*>(target), count);
    rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }
  static void close(GifFileType* gif) { DGifCloseFile(gif, nullptr); }

  std::string_view rest_;
  std::unique_ptr<GifFileType, decltype(&close)> gif_{nullptr, close};
  GraphicsControlBlock control_{.TransparentColor = NO_TRANSPARENT_COLOR};
};

ImageHeader read_header(std::string_view bytes) { return {GifReader(bytes).size()}; }

Image decode(std::string_view bytes, const ImageHeader& header, int /*bit_depth*/) {
  refuse_stub(header.size, bytes);
  return GifReader(bytes).decode(header.size);
}

}  // namespace

const Codec kGifCodec{read_header, decode};

}  // namespace holdfast
