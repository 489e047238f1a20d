// Damaged, oversized and mutated input.
#include <doctest/doctest.h>

#include "data/limits.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/random.h"
#include "tests/data/fuzz_target.h"
#include "tests/data/image_files.h"

namespace holdfast::testing {
namespace {

using namespace std::string_literals;

std::string user_image(const std::string& name) { return read_file(tests_folder() / "user-files/images" / name); }

TEST_CASE("every kind of PNM is scaled by its own range") {
  CHECK(reds_of("P1 3 1 1 01") == std::vector{0, 255, 0});
  CHECK(reds_of("P4 2 2 \x80\x40") == std::vector{0, 255, 255, 0});
  CHECK(reds_of("P3 2 1 #c\r10 1 0 0 10 0 0") == std::vector{26, 255});
  CHECK(reds_of("P5 2 1 1023\n\x02\x00\x03\xFF"s) == std::vector{128, 255});
  CHECK_ERROR(reds_of("P5 1 1 100\n\xFF"), "over its maximum");
}

TEST_CASE("the spare byte of a 32-bit BMP is not alpha") {
  const std::string plain = user_image("bmp_32_unused_alpha.bmp");
  std::string littered = plain;
  littered.back() = 7;
  CHECK(reds_of(littered) == reds_of(plain));
}

TEST_CASE("an image cut at any point is refused, or is still whole") {
  for (const char* name :
       {"jpeg_baseline_420.jpg", "jpeg_progressive.jpg", "jpeg_restart_markers.jpg", "png_rgb.png", "bmp_24.bmp",
        "bmp_palette.bmp", "gif_still.gif", "ppm_16bit.ppm", "webp_lossy.webp", "tiff_lzw.tif", "tiff_gray16.tiff",
        "tiff_tiled_rgb.tif", "bmp_rle4.bmp", "bmp_os2.bmp", "gif_small_frame.gif"}) {
    CAPTURE(name);
    const std::string whole = user_image(name);
    for (size_t size = 0; size < whole.size(); size += whole.size() - size < 64 ? 1 : 13) {
      CAPTURE(size);
      std::vector<int> reds;
      error_of([&] { reds = reds_of(whole.substr(0, size)); });
      REQUIRE((reds.empty() || reds == reds_of(whole)));
    }
  }
}

TEST_CASE("an image past the limits is refused from its header") {
  std::string jpeg = user_image("jpeg_baseline_420.jpg");
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "````");
  CHECK_ERROR(reds_of(jpeg), "24672x24672 is over the limit");
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "0000");  // 12336x12336
  CHECK_ERROR(reds_of(jpeg), "unreadable JPEG");
  CHECK_ERROR(reds_of("P6 4294967295 4294967295 255\n"), "over the limit");
  CHECK_ERROR(reds_of("P6 15000 15000 255\n"), "cut short");
  CHECK_ERROR(reds_of("P6 0 1 255\n"), "0x1");
  CHECK_ERROR(reds_of(user_image("bmp_rle4.bmp").replace(18, 8, "``\0\0``\0\0"s)), "24672x24672 is over the limit");
  if (is_readable("GIF")) {
    CHECK_ERROR(reds_of(user_image("gif_still.gif").replace(6, 4, "````")), "24672x24672 is over the limit");
    CHECK_ERROR(reds_of(user_image("gif_small_frame.gif").replace(6, 4, "0000")), "cut short");
  }
  if (is_readable("AVIF")) {
    std::string avif = user_image("avif_photo.avif");
    CHECK_ERROR(reds_of(avif.replace(avif.find("ispe") + 8, 8, "\0\0``\0\0``"s)), "over the limit");
  }

  const ScratchFolder folder;
  write_file(folder / "huge.png", "");
  std::filesystem::resize_file(folder / "huge.png", limits::kFileBytes + 1);
  CHECK_ERROR(ImageFile(folder / "huge.png").bytes(), "huge.png holds 1.0 GB, over the limit");
}

TEST_CASE("a JPEG with damaged tables or a hole in its data is refused") {
  const std::string whole = user_image("jpeg_baseline_420.jpg");
  CHECK_ERROR(reds_of(std::string(whole).replace(whole.find("\xFF\xC4") + 5, 16, 16, 'x')), "Huffman table");
  CHECK_ERROR(reds_of(std::string(whole).erase(whole.size() - 102, 100)), "Corrupt JPEG data");

  std::string scans = user_image("jpeg_progressive.jpg");
  const size_t first_scan = scans.find("\xFF\xDA");
  CHECK_ERROR(reds_of(scans.erase(first_scan, scans.find("\xFF\xC4", first_scan) - first_scan)), "progression");
}

// All of an image that the network could see; empty if it is refused.
std::string outcome_of(std::string_view bytes) {
  std::string seen;
  error_of([&] {
    const Image image = decode_image(bytes, kFullBitDepth);
    seen = std::to_string(image.orientation).append(image.row(0), image.row(image.size.height));
  });
  return seen;
}

// Flips a bit in each byte of `part`, which `file_with` makes into a file.
void check_flips(const std::string& part, const std::function<std::string(const std::string&)>& file_with) {
  const std::string whole = outcome_of(file_with(part));
  REQUIRE(!whole.empty());
  for (size_t bit = 0; bit < 8 * part.size(); bit += 7) {
    CAPTURE(bit);
    const std::string seen = outcome_of(file_with(with_flipped_bit(part, bit)));
    REQUIRE((seen.empty() || seen == whole));
  }
}

TEST_CASE("a PNG with a flipped bit is refused, or has the same pixels") {
  for (const char* name : {"png_palette_transparent.png", "png_exif_6.png", "png_interlaced.png"}) {
    CAPTURE(name);
    check_flips(user_image(name), std::identity());
  }
  // Damage from before the chunk got its CRC.
  check_flips(zlib_stream(png_rows()), [](const std::string& stream) { return png_file(chunk("IDAT", stream)); });
}

TEST_CASE("a PNG loads in spite of a damaged comment, surplus rows, or how its data is split") {
  const std::string rows = png_rows(), stream = zlib_stream(rows), data = chunk("IDAT", stream);
  const std::string whole = outcome_of(png_file(data));
  REQUIRE(!whole.empty());
  CHECK(outcome_of(png_file(with_flipped_bit(chunk("tEXt", "Comment"), 80) + data)) == whole);
  CHECK(outcome_of(png_file(chunk("IDAT", zlib_stream(rows + rows) + "more")) + "after the end") == whole);
  CHECK(outcome_of(png_file(chunk("IDAT", stream.substr(0, 1)) + chunk("IDAT", stream.substr(1)))) == whole);
  CHECK_ERROR(reds_of(png_file(with_flipped_bit(data, 80))), "damaged: a checksum");
}

TEST_CASE("a TIFF whose compressed data is damaged is refused" * doctest::skip(!is_readable("TIFF"))) {
  constexpr uint16_t kDeflate = 8, kPackBits = 32773;
  check_flips(zlib_stream(speckles(256)), [](const std::string& strip) { return tiff_file(kDeflate, strip); });
  CHECK(reds_of(tiff_file(kPackBits, "\x81\1\x81\1")) == std::vector(256, 1));
  CHECK_ERROR(reds_of(tiff_file(kPackBits, "\x81\1\x82\1\x81\1")), "Discarding");
}

void mutate(std::string& bytes, Random& random) {
  const std::string pieces[] = {"\"", "\n", "\r", ";", ",", " ", "-", "0", "9999999999", "\0"s, "\xFF", "(", ")", "#"};
  const size_t at = random.below(std::ssize(bytes) + 1);
  switch (random.below(4)) {
    case 0:
      bytes.erase(at, random.below(8));
      break;
    case 1:
      bytes.insert(at, pieces[random.below(std::ssize(pieces))]);
      break;
    case 2:
      bytes.replace(at, 1, 1, static_cast<char>(random.bits()));
      break;
    default:
      bytes.resize(at);
  }
}

TEST_CASE("mutated input is accepted or refused, and nothing else") {
  constexpr int kTrials = 1000;
  const FuzzTarget target;
  for (int index = 0; index < kParsers; ++index) {
    CAPTURE(index);
    const auto parser = static_cast<Parser>(index);
    REQUIRE(target.accepts(parser, FuzzTarget::seed(parser)));
    int accepted = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      Random random(0, "fuzz", {index, trial});
      std::string bytes = FuzzTarget::seed(parser);
      for (int64_t left = 1 + random.below(3); left > 0; --left) mutate(bytes, random);
      accepted += target.accepts(parser, bytes);
    }
    CHECK(accepted > 0);
    CHECK(accepted < kTrials);
  }
}

TEST_CASE("a mutated image is decoded or refused, and nothing else") {
  constexpr int kTrials = 100;
  for (int index = 0; const char* name : {"bmp_rle4.bmp", "bmp_rle8_literals.bmp", "bmp_header_56.bmp", "bmp_os2.bmp",
                                          "gif_small_frame.gif", "gif_no_clear_code.gif", "tiff_tiled_gray16.tif",
                                          "tiff_rgb12.tif", "tiff_rgb_infrared_planar.tif", "tiff_gray_alpha_tiled.tif",
                                          "jpeg_xmp_6.jpg", "webp_xmp_8.webp", "heic_photo.heic", "avif_photo.avif"}) {
    CAPTURE(name);
    const std::string whole = user_image(name);
    int refused = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      Random random(0, "images", {index, trial});
      // Half of the changes go to the headers.
      std::string bytes = whole.substr(0, trial % 2 == 0 ? whole.size() : 200), rest = whole.substr(bytes.size());
      mutate(bytes, random);
      refused += outcome_of(bytes + rest).empty();
    }
    CHECK(refused > 0);
    ++index;
  }
}

}  // namespace
}  // namespace holdfast::testing
