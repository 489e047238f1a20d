// BMP. stb_image misreads several of its many headers, so each is restated as the same plain one. stb_image then reads
// uncompressed pixels, and libgd run-length coded ones.
#define STBI_ONLY_BMP

#ifdef HOLDFAST_LIBGD
#include <gd.h>
#endif

#include <array>
#include <cstring>

#include "data/codecs/stb.h"
#include "data/shared_library.h"

namespace holdfast {
namespace {

enum Coding : uint32_t { kPlain = 0, kRuns8 = 1, kRuns4 = 2, kMasks = 3, kMasksWithAlpha = 6 };

constexpr uint32_t kFileHeaderBytes = 14;
constexpr uint32_t kOs2Bytes = 12, kInfoBytes = 40, kWithAlphaBytes = 56, kOs2LongBytes = 64, kVersion4Bytes = 108;

class BmpFile {
 public:
  explicit BmpFile(std::string_view bytes) : bytes_(bytes) {
    const uint32_t header = number(14);
    const bool is_os2 = header == kOs2Bytes;
    height_ = static_cast<int32_t>(is_os2 ? number(20, 2) : number(22));
    size_ = checked_size(number(18, is_os2 ? 2 : 4), std::abs(int64_t{height_}));
    bits_ = number(is_os2 ? 24 : 28, 2);
    coding_ = header >= 20 ? number(30) : kPlain;
    if (header < kOs2Bytes || number(is_os2 ? 22 : 26, 2) != 1) fail_damaged();
    if (!is_known_coding() || (header == kOs2LongBytes && has_masks())) {
      fail(ErrorKind::data, "its coding {} with {} bits a pixel is not read", coding_, bits_);
    }

    const int masks = !has_masks() ? 0 : coding_ == kMasksWithAlpha || header >= kWithAlphaBytes ? 4 : 3;
    for (int i = 0; i < masks; ++i) masks_[i] = number(kFileHeaderBytes + kInfoBytes + 4 * i);
    const size_t header_end = size_t{kFileHeaderBytes} + std::max(header, masks > 0 ? kInfoBytes + 4 * masks : 0);
    entry_bytes_ = is_os2 ? 3 : 4;
    size_t start = number(10);
    if (start <= header_end) {  // some writers leave it 0, or forget the palette
      const size_t used = header >= kInfoBytes && bits_ <= 8 ? number(46) : 0;
      start = header_end + entry_bytes_ * (used > 0 ? used : colours());
    }
    if (start >= bytes.size()) fail_damaged();
    palette_ = bytes.substr(header_end, start - header_end);
    pixels_ = bytes.substr(start);
  }

  ImageSize size() const { return size_; }

  Image decode() const {
    refuse_stub(size_, bytes_);
    Image image = coding_ == kRuns8 || coding_ == kRuns4
                      ? decode_runs()
                      : load_with_stb<stbi_load_from_callbacks>(plain_head(), pixels_);
    image.has_alpha = masks_[3] != 0;
    return image;
  }

 private:
  uint32_t number(size_t at, size_t length = 4) const {
    if (at + length > bytes_.size()) fail_damaged();
    uint32_t value = 0;
    std::memcpy(&value, &bytes_[at], length);
    return value;
  }

  uint32_t colours() const { return bits_ <= 8 ? 1U << bits_ : 0; }
  bool has_masks() const { return coding_ == kMasks || coding_ == kMasksWithAlpha; }
  bool is_known_coding() const {
    if (coding_ == kRuns8 || coding_ == kRuns4) return bits_ == (coding_ == kRuns8 ? 8 : 4) && height_ > 0;
    if (bits_ == 16 || bits_ == 32) return coding_ == kPlain || has_masks();
    return coding_ == kPlain && (bits_ == 1 || bits_ == 4 || bits_ == 8 || bits_ == 24);
  }

  // All that comes before the pixels, with a whole palette and no gap.
  std::string plain_head() const {
    const uint32_t header = has_masks() ? kVersion4Bytes : kInfoBytes,
                   length = kFileHeaderBytes + header + 4 * colours();
    std::string head = "BM";
    const auto append = [&](std::initializer_list<uint32_t> numbers) {
      head.append(reinterpret_cast<const char*>(numbers.begin()), 4 * numbers.size());
    };
    append({/*file size*/ 0, /*reserved*/ 0, length, header, static_cast<uint32_t>(size_.width),
            static_cast<uint32_t>(height_), /*planes*/ 1 | bits_ << 16, has_masks() ? kMasks : coding_});
    head.resize(kFileHeaderBytes + kInfoBytes);
    append({masks_[0], masks_[1], masks_[2], masks_[3]});
    head.resize(kFileHeaderBytes + header);
    for (size_t i = 0; i < std::min<size_t>(colours(), palette_.size() / entry_bytes_); ++i) {
      head.append(palette_.substr(i * entry_bytes_, 3)).push_back('\0');
    }
    head.resize(length);
    return head;
  }

#ifdef HOLDFAST_LIBGD
  Image decode_runs() const {
    static void* const gd = load_library(HOLDFAST_LIBGD, "libgd-dev");
    std::string file = plain_head().append(pixels_);
    const std::unique_ptr<gdImage, decltype(&gdImageDestroy)> indexed(
        HF_FUNCTION_IN(gd, gdImageCreateFromBmpPtr)(static_cast<int>(file.size()), file.data()),
        HF_FUNCTION_IN(gd, gdImageDestroy));
    if (!indexed) fail_damaged();
    Image image = Image::allocate(size_);
    for (int y = 0; y < size_.height; ++y) {
      for (int x = 0; x < size_.width; ++x) {
        const int index = gdImagePalettePixel(indexed, x, y);
        std::ranges::copy(std::array{indexed->red[index], indexed->green[index], indexed->blue[index], 255},
                          image.row(y) + 4 * x);
      }
    }
    return image;
  }
#else
  [[noreturn]] static Image decode_runs() {
    fail(ErrorKind::data, "it is run-length coded, and this build was made without libgd; save it as PNG");
  }
#endif

  std::string_view bytes_, palette_, pixels_;
  ImageSize size_;
  int32_t height_;  // negative if the rows are stored from the top down
  uint32_t bits_, coding_, entry_bytes_;
  std::array<uint32_t, 4> masks_{};  // red, green, blue, alpha
};

ImageHeader read_header(std::string_view bytes) { return {BmpFile(bytes).size()}; }

Image decode(std::string_view bytes, const ImageHeader& /*header*/, int /*bit_depth*/) {
  return BmpFile(bytes).decode();
}

}  // namespace

const Codec kBmpCodec{read_header, decode};

}  // namespace holdfast
