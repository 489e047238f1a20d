// PNG. stb_image compares none of its checksums, so libdeflate does that and unpacks the rows, in less time than
// stb_image takes to unpack them. stb_image then gets the same file without compression.
#include <libdeflate.h>

#include <algorithm>

#include "data/codecs/codecs.h"
#include "data/codecs/inflate.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSignatureBytes = 8, kFrameBytes = 12;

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
  bool is_whole() const {
    return libdeflate_crc32(0, name().data(), bytes.size() - 8) == big_endian(bytes.substr(bytes.size() - 4));
  }
  // An unknown name may be a damaged one that does.
  bool may_change_pixels() const {
    constexpr std::string_view kUnread[] = {"IEND", "bKGD", "cHRM", "gAMA", "hIST", "iCCP", "iTXt",
                                            "pHYs", "sBIT", "sPLT", "sRGB", "tEXt", "tIME", "zTXt"};
    return std::find(std::begin(kUnread), std::end(kUnread), name()) == std::end(kUnread);
  }
};

// Up to IEND, or to the last that fits in the file.
std::vector<Chunk> chunks_of(std::string_view bytes) {
  std::vector<Chunk> chunks;
  for (size_t at = kSignatureBytes; at + kFrameBytes <= bytes.size();) {
    const size_t size = kFrameBytes + big_endian(bytes.substr(at, 4));
    if (size > bytes.size() - at || chunks.emplace_back(Chunk{bytes.substr(at, size)}).name() == "IEND") break;
    at += size;
  }
  return chunks;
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

std::string checked_and_unpacked(std::string_view bytes, ImageSize size) {
  const std::vector<Chunk> chunks = chunks_of(bytes);
  if (chunks.empty() || chunks.back().name() != "IEND") fail(ErrorKind::data, "the file is cut short or damaged");
  if (chunks[0].name() == "CgBI") fail(ErrorKind::data, "it is in Apple's own variant; save it as a standard PNG");
  std::string file(bytes.substr(0, kSignatureBytes)), stream;
  for (const Chunk& chunk : chunks) {
    if (!chunk.may_change_pixels()) continue;
    if (!chunk.is_whole()) fail(ErrorKind::data, "the file is damaged: a checksum does not match");
    if (chunk.name() == "IDAT") {
      stream += chunk.data();
    } else {
      file += chunk.bytes;
    }
  }
  // A pixel has at most 8 bytes, interlacing gives a row up to 2 more, and some writers leave a surplus at the end.
  constexpr size_t kSurplus = 1 << 16, kDensestDeflate = 1032;
  const size_t most = (size_t{8} * size.width + 2) * size.height + kSurplus;
  append_rows(file, Inflater(std::min(most, kDensestDeflate * stream.size())).unpack(stream));
  append_chunk(file, "IEND", "");
  return file;
}

ImageHeader read_header(std::string_view bytes) { return kStbCodec.read_header(bytes); }

Image decode(std::string_view bytes, ImageSize size) {
  return kStbCodec.decode(checked_and_unpacked(bytes, size), size);
}

}  // namespace

std::string_view png_chunk(std::string_view bytes, std::string_view name) {
  for (const Chunk& chunk : chunks_of(bytes)) {
    if (chunk.name() == name) return chunk.data();
  }
  return {};
}

const Codec kPngCodec{read_header, decode};

}  // namespace holdfast
