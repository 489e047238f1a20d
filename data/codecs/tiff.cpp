// TIFF, through libtiff. Its conversion to RGBA garbles tiles, extra bands and odd sample sizes, so for gray, palette
// and RGB images it only decompresses, and the bands are picked out here.
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstring>
#include <optional>
#include <span>

#include "data/codecs/codecs.h"
#include "data/codecs/inflate.h"
#include "data/codecs/rows.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

static_assert(std::endian::native == std::endian::little, "libtiff's packed pixels are taken as R, G, B, A bytes");

constexpr tmsize_t kMostBlockBytes = tmsize_t{1} << 31;

// The first page of a TIFF file in memory. Its pixels are in blocks, which are strips or tiles.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    // Without handlers, libtiff prints.
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_warning, this);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMostBlockBytes);
    tiff_.reset(TIFFClientOpenExt("", "r", this, read, read, seek, close, length, map, unmap, options.get()));
    if (!tiff_) fail_with_message();
    message_[0] = '\0';
    if (const uint16_t format = field(TIFFTAG_SAMPLEFORMAT);
        format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) {
      fail(ErrorKind::data, "its samples are signed or floating-point, so their range is unknown");
    }
  }

  TIFF* tiff() const { return tiff_.get(); }
  template <class Value = uint16_t>
  Value field(uint32_t tag, Value absent = 0) const {
    TIFFGetFieldDefaulted(tiff(), tag, &absent);
    return absent;
  }
  // Whether libtiff had to make up the tag that says what the further bands are.
  bool has_untagged_bands() const { return has_untagged_bands_; }

  ImageSize size() const {
    return checked_size(field<uint32_t>(TIFFTAG_IMAGEWIDTH), field<uint32_t>(TIFFTAG_IMAGELENGTH));
  }

  int orientation() const {
    uint16_t code = 0;
    if (TIFFGetField(tiff(), TIFFTAG_ORIENTATION, &code) != 0 && code >= 1 && code <= 8) return code;
    uint32_t count = 0;
    const char* xmp = nullptr;
    TIFFGetField(tiff(), TIFFTAG_XMLPACKET, &count, &xmp);
    return orientation_in({}, {xmp, count});
  }

  bool is_tiled() const { return TIFFIsTiled(tiff()) != 0; }

  // At least `least` bytes, with 16-bit samples in this machine's order. They last until the next call.
  const uint8_t* read_block(uint32_t index, size_t least, size_t row_bytes, int step) {
    const int bits = field(TIFFTAG_BITSPERSAMPLE);
    if (field(TIFFTAG_COMPRESSION) == COMPRESSION_NONE && bits != 16 && !is_reversed()) {  // it needs no copy
      const std::string_view block = stored(index);
      check(block.size() >= least);
      return reinterpret_cast<const uint8_t*>(block.data());
    }
    if (!is_deflated()) {
      if (!block_) block_ = std::make_unique_for_overwrite<uint8_t[]>(block_bytes());
      const tmsize_t count = (is_tiled() ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff(), index, block_.get(), -1);
      check(count >= static_cast<tmsize_t>(least));
      return block_.get();
    }
    const std::span<char> block = inflate(index);
    check(block.size() >= least);
    auto* bytes = reinterpret_cast<uint8_t*>(block.data());
    auto* words = reinterpret_cast<uint16_t*>(block.data());
    if (bits == 16 && TIFFIsByteSwapped(tiff()) != 0) TIFFSwabArrayOfShort(words, static_cast<tmsize_t>(least / 2));
    if (const int predictor = field(TIFFTAG_PREDICTOR); predictor != PREDICTOR_NONE) {
      if (predictor != PREDICTOR_HORIZONTAL || (bits != 8 && bits != 16)) {
        fail(ErrorKind::data, "its predictor {} does not suit samples of {} bits", predictor, bits);
      }
      bits == 8 ? add_up(bytes, least, row_bytes, step) : add_up(words, least / 2, row_bytes / 2, step);
    }
    return bytes;
  }

  // libtiff's own conversion, for YCbCr, CMYK, Lab, and plain images of fewer than 8 bits.
  Image convert(ImageSize size) {
    TIFFRGBAImage converter{};
    check(TIFFRGBAImageBegin(&converter, tiff(), /*stop on error*/ 1, message_) != 0);
    const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> end(&converter, TIFFRGBAImageEnd);
    converter.req_orientation = converter.orientation;  // as stored: libtiff can mirror an image, but not turn it
    Image image = Image::allocate(size);
    check(TIFFRGBAImageGet(&converter, reinterpret_cast<uint32_t*>(image.row(0)), size.width, size.height) != 0);
    const uint32_t blocks = is_tiled() ? TIFFNumberOfTiles(tiff()) : TIFFNumberOfStrips(tiff());
    for (uint32_t index = 0; is_deflated() && index < blocks; ++index) inflate(index);
    image.has_alpha = image.is_premultiplied = converter.alpha != 0;
    return image;
  }

 private:
  size_t block_bytes() const {
    const tmsize_t bytes = is_tiled() ? TIFFTileSize(tiff()) : TIFFStripSize(tiff());
    check(bytes > 0);
    if (bytes > kMostBlockBytes) fail(ErrorKind::data, "a strip or tile is over the limit of 2 GB");
    return bytes;
  }

  std::string_view stored(uint32_t index) const {
    const size_t start = std::min<size_t>(TIFFGetStrileOffset(tiff(), index), bytes_.size());
    return bytes_.substr(start, TIFFGetStrileByteCount(tiff(), index));
  }

  bool is_reversed() const { return field(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB; }
  bool is_deflated() const {
    const uint16_t coding = field(TIFFTAG_COMPRESSION);
    return coding == COMPRESSION_ADOBE_DEFLATE || coding == COMPRESSION_DEFLATE;
  }

  // libtiff stops once it has a block's bytes, so it misses the checksum of a stream that damage has made longer.
  std::span<char> inflate(uint32_t index) {
    if (!inflater_) {
      constexpr uint64_t kMostPadding = 1 << 20;  // some writers pad a strip with rows that the image does not have
      const uint64_t padded = is_tiled() ? 0 : field<uint32_t>(TIFFTAG_ROWSPERSTRIP) * TIFFScanlineSize64(tiff());
      inflater_.emplace(std::clamp<uint64_t>(padded, block_bytes(), block_bytes() + kMostPadding));
    }
    const std::string_view stream = stored(index);
    if (!is_reversed()) return inflater_->unpack(stream);
    std::string reversed(stream);
    TIFFReverseBits(reinterpret_cast<uint8_t*>(reversed.data()), std::ssize(reversed));
    return inflater_->unpack(reversed);
  }

  // Under the horizontal predictor, a sample is stored as its difference from the one a pixel to its left.
  template <class Sample>
  static void add_up(Sample* samples, size_t count, size_t row_length, int step) {
    for (Sample* row = samples; row != samples + count; row += row_length) {
      for (int band = 0; band < step; ++band) {
        Sample sum = 0;
        for (size_t i = band; i < row_length; i += step) row[i] = sum += row[i];
      }
    }
  }

  // Some codecs report damage, make up pixels and go on.
  void check(bool succeeded) const {
    if (!succeeded || message_[0] != '\0') fail_with_message();
  }
  [[noreturn]] void fail_with_message() const {
    if (message_[0] == '\0') fail_damaged();
    fail(ErrorKind::data, "{}", static_cast<const char*>(message_));
  }

  static TiffFile& self(void* handle) { return *static_cast<TiffFile*>(handle); }
  static int keep_error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format, va_list values) {
    std::vsnprintf(self(handle).message_, sizeof message_, format, values);
    return 1;
  }
  // Those of the JPEG, fax and PackBits codecs are of damage. The others are quirks of writers.
  static int keep_warning(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format, va_list values) {
    char text[sizeof message_];
    std::vsnprintf(text, sizeof text, format, values);
    const std::string_view warning = text;
    for (const char* start : {"Corrupt JPEG data: bad", "Corrupt JPEG data: found", "Corrupt JPEG data: premature",
                              "Premature", "Line length mismatch", "Discarding"}) {
      if (warning.starts_with(start)) std::memcpy(self(handle).message_, text, sizeof text);
    }
    self(handle).has_untagged_bands_ |= warning.starts_with("Sum of Photometric");
    return 1;
  }
  static tmsize_t read(thandle_t handle, void* target, tmsize_t count) {
    TiffFile& file = self(handle);
    const size_t copied = file.bytes_.copy(static_cast<char*>(target), count, std::min(file.at_, file.bytes_.size()));
    file.at_ += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    TiffFile& file = self(handle);
    return file.at_ = offset + (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file.at_ : file.bytes_.size());
  }
  static int close(thandle_t /*handle*/) { return 0; }
  static toff_t length(thandle_t handle) { return self(handle).bytes_.size(); }
  static int map(thandle_t handle, void** start, toff_t* size) {
    *start = const_cast<char*>(self(handle).bytes_.data());
    *size = length(handle);
    return 1;
  }
  static void unmap(thandle_t /*handle*/, void* /*start*/, toff_t /*size*/) {}

  std::string_view bytes_;
  size_t at_ = 0;
  char message_[1024] = {};  // the size that TIFFRGBAImageBegin asks for
  bool has_untagged_bands_ = false;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
  std::unique_ptr<uint8_t[]> block_;
  std::optional<Inflater> inflater_;
};

// What the bands of an image mean. The colours come first.
struct Bands {
  static constexpr int kNone = -1;

  int count, bits, photometric;
  int alpha = kNone;
  bool is_premultiplied = false;

  explicit Bands(const TiffFile& file)
      : count(file.field(TIFFTAG_SAMPLESPERPIXEL)),
        bits(file.field(TIFFTAG_BITSPERSAMPLE)),
        photometric(file.field<uint16_t>(TIFFTAG_PHOTOMETRIC, count >= 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK)) {
    uint16_t extras = 0;
    const uint16_t* kinds = nullptr;
    TIFFGetFieldDefaulted(file.tiff(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    for (int i = extras - 1; i >= 0; --i) {
      if (kinds[i] == EXTRASAMPLE_UNSPECIFIED || count - extras + i < colours()) continue;
      alpha = count - extras + i;
      is_premultiplied = kinds[i] == EXTRASAMPLE_ASSOCALPHA;
    }
    if (file.has_untagged_bands() && colours() == 3 && count == 4) alpha = 3;  // as OpenCV writes RGBA
  }

  int colours() const { return photometric == PHOTOMETRIC_RGB ? 3 : 1; }

  bool are_picked_here() const {
    if (photometric == PHOTOMETRIC_PALETTE) return bits == 8;
    if (photometric > PHOTOMETRIC_RGB || count < colours() || bits < 1 || bits > 16) return false;
    return count > 1 || (bits != 1 && bits != 2 && bits != 4);
  }
};

// Copies the bands that are used from a file's blocks to an image.
class BandReader {
 public:
  BandReader(TiffFile& file, int bit_depth)
      : file_(file),
        bands_(file),
        is_planar_(file.field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
        step_(is_planar_ ? 1 : bands_.count),
        scale_(bit_depth) {
    const uint16_t *red = nullptr, *green = nullptr, *blue = nullptr;
    if (bands_.photometric != PHOTOMETRIC_PALETTE) {
      for (uint32_t i = 0; i < 256; ++i) {
        const uint32_t gray = bands_.photometric == PHOTOMETRIC_MINISWHITE ? 255 - i : i;
        palette_[i] = opaque(gray, gray, gray);
      }
    } else if (TIFFGetField(file.tiff(), TIFFTAG_COLORMAP, &red, &green, &blue) != 0) {
      const auto is_wide = [](const uint16_t* map) { return *std::max_element(map, map + 256) > 255; };
      const int shift = is_wide(red) || is_wide(green) || is_wide(blue) ? 8 : 0;  // some writers use only the low byte
      for (int i = 0; i < 256; ++i) palette_[i] = opaque(red[i] >> shift, green[i] >> shift, blue[i] >> shift);
    } else {
      fail(ErrorKind::data, "its palette is missing");
    }
  }

  Image read(ImageSize size) {
    Image image = Image::allocate(size);
    for (int band = 0; band < (is_planar_ ? bands_.count : 1); ++band) {
      if (band < bands_.colours() || band == bands_.alpha) read_plane(band, image);
    }
    image.has_alpha = bands_.alpha != Bands::kNone;
    image.is_premultiplied = bands_.is_premultiplied;
    if (bands_.bits == 16) image.brightest = scale_.brightest();
    return image;
  }

 private:
  static uint32_t opaque(uint32_t red, uint32_t green, uint32_t blue) {
    return red | green << 8 | blue << 16 | 255U << 24;
  }

  void read_plane(int plane, const Image& image) {
    TIFF* tiff = file_.tiff();
    const bool is_tiled = file_.is_tiled();
    const int64_t across = is_tiled ? file_.field<uint32_t>(TIFFTAG_TILEWIDTH) : image.size.width;
    const int64_t down = file_.field<uint32_t>(is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    if (across == 0 || down == 0) fail_damaged();
    const int64_t row_bytes = (across * step_ * bands_.bits + 7) / 8;
    for (int64_t top = 0; top < image.size.height; top += down) {
      const int64_t rows = std::min(down, image.size.height - top);
      for (int64_t left = 0; left < image.size.width; left += across) {
        const uint32_t index =
            is_tiled ? TIFFComputeTile(tiff, left, top, 0, plane) : TIFFComputeStrip(tiff, top, plane);
        const uint8_t* block = file_.read_block(index, rows * row_bytes, row_bytes, step_);
        for (int64_t y = 0; y < rows; ++y) {
          copy_row(block + y * row_bytes, plane, std::min(across, image.size.width - left),
                   image.row(top + y) + 4 * left);
        }
      }
    }
  }

  // The first band sets the whole pixel, and the others their own bytes of it.
  void copy_row(const uint8_t* row, int plane, int64_t width, uint8_t* pixels) {
    const auto is_here = [&](int band) { return is_planar_ ? band == plane : band != Bands::kNone; };
    const auto copy_band = [&](int band, int channel) {
      for_each_sample(row, band, width, [=](int64_t x, uint8_t value) { pixels[4 * x + channel] = value; });
    };
    if (bands_.bits == 8 && bands_.colours() == 3 && !is_planar_) {
      widen_row(row, {.column = step_, .channel = 1}, width, pixels);
    } else {
      const auto set_pixel = [=, palette = palette_.data()](int64_t x, uint8_t value) {
        std::memcpy(pixels + 4 * x, palette + value, 4);
      };
      if (is_here(0)) for_each_sample(row, 0, width, set_pixel);
      for (int band = 1; band < bands_.colours(); ++band) {
        if (is_here(band)) copy_band(band, band);
      }
    }
    if (is_here(bands_.alpha)) copy_band(bands_.alpha, 3);
  }

  // take(x, sample) for a row's samples of one band, as bytes.
  template <class Take>
  void for_each_sample(const uint8_t* row, int band, int64_t width, Take take) {
    const int64_t first = is_planar_ ? 0 : band, step = step_, bits = bands_.bits;
    const auto each = [&](auto sample) {
      for (int64_t x = 0; x < width; ++x) take(x, sample(first + x * step));
    };
    const auto* words = reinterpret_cast<const uint16_t*>(row);
    DeepScale scale = scale_;  // a copy, which the bytes that are written cannot alias
    if (bits == 8) {
      each([&](int64_t i) { return row[i]; });
    } else if (bits != 16) {
      each([&](int64_t i) { return scale_sample(packed_sample(row, i * bits, bits), (1U << bits) - 1); });
    } else if (band == bands_.alpha) {
      each([&](int64_t i) { return scale_sample(words[i], UINT16_MAX); });
    } else if (bands_.colours() == 3 || (is_planar_ && bands_.count > 1)) {  // where libtiff rounds too
      each([&](int64_t i) { return scale.rounded(words[i]); });
    } else {
      each([&](int64_t i) { return scale(words[i]); });
    }
    scale_ = scale;
  }

  // The most significant bit comes first.
  static uint32_t packed_sample(const uint8_t* row, int64_t start, int64_t bits) {
    uint32_t window = 0;
    for (int64_t byte = start / 8; 8 * byte < start + bits; ++byte) window = window << 8 | row[byte];
    return window >> (-(start + bits) & 7) & ((1U << bits) - 1);
  }

  TiffFile& file_;
  Bands bands_;
  bool is_planar_;
  int step_;  // the samples from one pixel of a block to the next
  DeepScale scale_;
  std::array<uint32_t, 256> palette_{};
};

ImageHeader read_header(std::string_view bytes) {
  const TiffFile file(bytes);
  const Bands bands(file);
  return {file.size(), file.orientation(), bands.bits == 16 && bands.are_picked_here()};
}

Image decode(std::string_view bytes, const ImageHeader& header, int bit_depth) {
  TiffFile file(bytes);
  return Bands(file).are_picked_here() ? BandReader(file, bit_depth).read(header.size) : file.convert(header.size);
}

}  // namespace

const Codec kTiffCodec{read_header, decode};

}  // namespace holdfast
