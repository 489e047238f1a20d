// PNG. stb_image compares none of its checksums, so libdeflate does that and unpacks the rows, in less time than
// stb_image takes to unpack them. stb_image then gets the same file without compression.
#define STBI_ONLY_PNG

#include <libdeflate.h>

#include <algorithm>
#include <charconv>

#include "data/codecs/inflate.h"
#include "data/codecs/rows.h"
#include "data/codecs/stb.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSignatureBytes = 8, kFrameBytes = 12, kHeaderBytes = 13;

uint32_t big_endian(std::string_view bytes) {
  uint32_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

// Its data's length, its name, the data, and a CRC of the name and the data.
struct Chunk {
  std::string_view bytes;

  std::string_view name() const { return bytes.substr(4, 4); }
  std::string_view data() const { return bytes.substr(8, bytes.size() - kFrameBytes); }
  void check() const {
    if (libdeflate_crc32(0, name().data(), bytes.size() - 8) == big_endian(bytes.substr(bytes.size() - 4))) return;
    fail(ErrorKind::data, "the file is damaged: a checksum does not match");
  }
  // An unknown name may be a damaged one that does.
  bool may_change_pixels() const {
    constexpr std::string_view kUnread[] = {"IEND", "bKGD", "cHRM", "gAMA", "hIST", "iCCP", "iTXt",
                                            "pHYs", "sBIT", "sPLT", "sRGB", "tEXt", "tIME", "zTXt"};
    return std::find(std::begin(kUnread), std::end(kUnread), name()) == std::end(kUnread);
  }
};

// From IHDR to IEND.
std::vector<Chunk> chunks_of(std::string_view bytes) {
  std::vector<Chunk> chunks;
  for (size_t at = kSignatureBytes; at + kFrameBytes <= bytes.size();) {
    const size_t size = kFrameBytes + big_endian(bytes.substr(at, 4));
    if (size > bytes.size() - at || chunks.emplace_back(Chunk{bytes.substr(at, size)}).name() == "IEND") break;
    at += size;
  }
  if (chunks.empty() || chunks.back().name() != "IEND") fail_damaged();
  if (chunks[0].name() == "CgBI") fail(ErrorKind::data, "it is in Apple's own variant; save it as a standard PNG");
  if (chunks[0].name() != "IHDR" || chunks[0].data().size() != kHeaderBytes) fail_damaged();
  return chunks;
}

// The text of a tEXt, zTXt or iTXt chunk, if it has this keyword.
std::string text_of(const Chunk& chunk, std::string_view keyword) {
  constexpr size_t kMostTextBytes = 16 << 20;
  const std::string_view name = chunk.name();
  std::string_view rest = chunk.data();
  const auto take_field = [&] {
    const std::string_view field = rest.substr(0, rest.find('\0'));
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
    return field;
  };
  if ((name != "tEXt" && name != "zTXt" && name != "iTXt") || take_field() != keyword) return {};
  chunk.check();
  const bool is_packed = name == "zTXt" || (name == "iTXt" && rest.starts_with('\1'));
  if (name == "iTXt" && !rest.empty()) rest.remove_prefix(1);
  // The method of compression, which is 0; and in iTXt a language and a translated keyword.
  for (int fields = name == "iTXt" ? 3 : name == "zTXt" ? 1 : 0; fields > 0; --fields) take_field();
  if (!is_packed) return std::string(rest);
  Inflater inflater(kMostTextBytes);
  const std::span<char> text = inflater.unpack(rest);
  return {text.begin(), text.end()};
}

// ImageMagick keeps a JPEG's metadata as text: a blank line, a name, a length, and then lines of hexadecimal.
std::string raw_profile(const Chunk& chunk, std::string_view keyword) {
  const std::string text = text_of(chunk, keyword);
  size_t at = 0;
  for (int line = 0; line < 3; ++line) at = std::min(text.find('\n', at), text.size()) + 1;
  std::string bytes;
  for (uint8_t byte = 0; at + 2 <= text.size(); at += text[at] == '\n' ? 1 : 2) {
    if (std::from_chars(&text[at], &text[at] + 2, byte, 16).ec == std::errc()) bytes += static_cast<char>(byte);
  }
  return bytes;
}

int orientation_of(const std::vector<Chunk>& chunks) {
  std::string exif, xmp;
  for (const Chunk& chunk : chunks) {
    if (chunk.name() == "eXIf") exif = chunk.data();
    if (exif.empty()) exif = raw_profile(chunk, "Raw profile type exif");
    if (xmp.empty()) xmp = text_of(chunk, "XML:com.adobe.xmp");
  }
  return orientation_in(exif, xmp);
}

// With no CRC, since only stb_image reads it.
void append_chunk(std::string& file, std::string_view name, std::string_view data, std::string_view more = "") {
  for (int shift = 24; shift >= 0; shift -= 8) file += static_cast<char>((data.size() + more.size()) >> shift);
  file.append(name).append(data).append(more).append(4, '\0');
}

// As a zlib stream of stored blocks.
void append_rows(std::string& file, std::string_view rows) {
  constexpr size_t kBlockBytes = 0xFFFF;
  file.reserve(file.size() + rows.size() + rows.size() / 1024 + 128);
  append_chunk(file, "IDAT", "\x78\x01");
  for (size_t at = 0; at < rows.size(); at += kBlockBytes) {
    const std::string_view block = rows.substr(at, kBlockBytes);
    const auto low = static_cast<char>(block.size()), high = static_cast<char>(block.size() >> 8);
    const char header[] = {0, low, high, static_cast<char>(~low), static_cast<char>(~high)};
    append_chunk(file, "IDAT", {header, sizeof header}, block);
  }
  append_chunk(file, "IDAT", "\1\0\0\xFF\xFF"sv, "\0\0\0\0"sv);  // an empty last block, and the place of the Adler-32
}

std::string checked_and_unpacked(std::string_view bytes, const std::vector<Chunk>& chunks, ImageSize size) {
  std::string file(bytes.substr(0, kSignatureBytes)), stream;
  for (const Chunk& chunk : chunks) {
    if (!chunk.may_change_pixels()) continue;
    chunk.check();
    if (chunk.name() == "IDAT") {
      stream += chunk.data();
    } else {
      file += chunk.bytes;
    }
  }
  // A pixel has at most 8 bytes, interlacing gives a row up to 2 more, and some writers leave a surplus at the end.
  constexpr size_t kSurplus = 1 << 16, kDensestDeflate = 1032;
  const size_t most = (size_t{8} * size.width + 2) * size.height + kSurplus;
  Inflater inflater(std::min(most, kDensestDeflate * stream.size()));
  const std::span<char> rows = inflater.unpack(stream);
  append_rows(file, {rows.data(), rows.size()});
  append_chunk(file, "IEND", "");
  return file;
}

// Returns the brightest colour sample. The pixels may begin where the samples do.
HF_WIDE_VECTORS uint16_t narrow_row(const uint16_t* samples, int64_t width, int bit_depth, uint8_t* pixels) {
  DeepScale scale(bit_depth);
  for (int64_t i = 0; i < 4 * width; i += 4) {
    const uint16_t red = samples[i], green = samples[i + 1], blue = samples[i + 2], alpha = samples[i + 3];
    pixels[i] = scale(red);
    pixels[i + 1] = scale(green);
    pixels[i + 2] = scale(blue);
    pixels[i + 3] = alpha >> 8;
  }
  return scale.brightest();
}

Image load_deep(std::string_view file, int bit_depth) {
  Image image = load_with_stb<stbi_load_16_from_callbacks>(file);
  const auto* samples = reinterpret_cast<const uint16_t*>(image.row(0));
  for (int64_t y = 0, width = image.size.width; y < image.size.height; ++y) {
    image.brightest = std::max(image.brightest, narrow_row(samples + 4 * width * y, width, bit_depth, image.row(y)));
  }
  return image;
}

// IHDR has the width, the height, the bits of a sample, and the kind of colour.
ImageHeader read_header(std::string_view bytes) {
  const std::vector<Chunk> chunks = chunks_of(bytes);
  const std::string_view fields = chunks[0].data();
  return {checked_size(big_endian(fields.substr(0, 4)), big_endian(fields.substr(4, 4))), orientation_of(chunks),
          fields[8] == 16};
}

Image decode(std::string_view bytes, const ImageHeader& header, int bit_depth) {
  constexpr int kWithAlpha = 4;
  refuse_stub(header.size, bytes);
  const std::vector<Chunk> chunks = chunks_of(bytes);
  const std::string file = checked_and_unpacked(bytes, chunks, header.size);
  Image image = header.is_deep ? load_deep(file, bit_depth) : load_with_stb<stbi_load_from_callbacks>(file);
  image.has_alpha = (chunks[0].data()[9] & kWithAlpha) != 0 ||
                    std::ranges::any_of(chunks, [](const Chunk& chunk) { return chunk.name() == "tRNS"; });
  return image;
}

}  // namespace

const Codec kPngCodec{read_header, decode};

}  // namespace holdfast
