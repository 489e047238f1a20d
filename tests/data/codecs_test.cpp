// The kinds of image that tests/user-files has one instance of, and deep images.
#include "data/codecs/codecs.h"

#include <doctest/doctest.h>

#include "tests/data/image_files.h"

namespace holdfast::testing {
namespace {

using namespace std::string_literals;

constexpr uint16_t kPlain = 1, kDeflate = 8;
constexpr uint16_t kWidth = 256, kHeight = 257, kBits = 258, kColours = 262, kBands = 277, kPredictor = 317,
                   kExtras = 338;

// One row of two pixels.
std::string two_pixels(const std::string& strip, std::map<uint16_t, uint32_t> tags, uint16_t coding = kPlain) {
  tags.insert({{kWidth, 2}, {kHeight, 1}});
  return tiff_file(coding, coding == kDeflate ? zlib_stream(strip) : strip, tags);
}

TEST_CASE("a TIFF's bands are taken for what its tags say" * doctest::skip(!is_readable("TIFF"))) {
  const std::string rgbx = "\x64\0\0\x80\xC8\0\0\xFF"s;
  CHECK(reds_of(two_pixels(rgbx, {{kColours, 2}, {kBands, 4}, {kExtras, 0}})) == std::vector{100, 200});
  CHECK(reds_of(two_pixels(rgbx, {{kColours, 2}, {kBands, 4}, {kExtras, 1}})) == std::vector{227, 200});
  CHECK(reds_of(two_pixels(rgbx, {{kColours, 2}, {kBands, 4}, {kExtras, 2}})) == std::vector{177, 200});
  CHECK(reds_of(two_pixels(rgbx, {{kColours, 2}, {kBands, 4}})) == std::vector{177, 200});
  CHECK(reds_of(two_pixels("\x0A\x14", {{kColours, 0}})) == std::vector{245, 235});
  CHECK(reds_of(two_pixels("\xFF\xE0\0"s, {{kBits, 10}})) == std::vector{255, 128});
  CHECK(reds_of(two_pixels("\x80\0\x40\0"s, {{kBits, 16}, {kPredictor, 2}}, kDeflate)) == std::vector{128, 192});
  CHECK_ERROR(decode_image(two_pixels("\1", {}, kDeflate), 16), "cut short");
}

TEST_CASE("a GIF's canvas is its first entry if none is clear" * doctest::skip(!is_readable("GIF"))) {
  CHECK(reds_of("GIF89a\2\0\1\0\x80\0\0\7\7\7\x63\0\0,\1\0\0\0\1\0\1\0\0\2\2\x4C\1\0;"s) == std::vector{7, 99});
}

TEST_CASE("XMP turns an image only where EXIF does not") {
  const std::string exif = "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\3\0\0\0\0\0\0"s;
  CHECK(orientation_in(exif, "tiff:Orientation='6'") == 3);
  CHECK(orientation_in("", "tiff:Orientation = '6'") == 6);
  CHECK(orientation_in("", "<tiff:Orientation>\n 8</tiff:Orientation>") == 8);
  CHECK(orientation_in("", "tiff:Orientation=\"66\"") == 1);

  const auto orientation_with = [](const std::string& text) {
    return decode_image(png_file(text + chunk("IDAT", zlib_stream(png_rows()))), 16).orientation;
  };
  CHECK(orientation_with(chunk("iTXt", "XML:com.adobe.xmp\0\0\0\0\0tiff:Orientation='6'"s)) == 6);
  CHECK(orientation_with(chunk("iTXt", "XML:com.adobe.xmp\0\1\0en\0\0"s + zlib_stream("tiff:Orientation='5'"))) == 5);
  const std::string profile = "\nexif\n  26\n4d4d002a0000000800010112\n0003000000010003000000000000\n";
  CHECK(orientation_with(chunk("zTXt", "Raw profile type exif\0\0"s + zlib_stream(profile))) == 3);
}

TEST_CASE("every format of 16 bits is scaled alike by the bit depth") {
  const std::string samples = "\1\2\4\0"s;  // 258 and 1024
  Names files{"P5 2 1 65535\n" + samples, png_file(chunk("IDAT", zlib_stream('\0' + samples)), {2, 1}, 16)};
  if (is_readable("TIFF")) files.push_back(two_pixels(samples, {{kBits, 16}}));
  for (const std::string& file : files) {
    CHECK(reds_of(file, 16) == std::vector{1, 4});
    CHECK(reds_of(file, 12) == std::vector{16, 64});
    CHECK(reds_of(file, 10) == std::vector{64, 255});
    CHECK(decode_image(file, 10).brightest == 1024);
  }
  CHECK(reds_of("P5 2 1 4095\n" + samples, 10) == std::vector{16, 64});  // it says what its range is
}

struct DeepFixture : Fixture {
  // Each image is one pixel, and the first has `brightest`.
  void add_deep(const std::string& folder, int count, int brightest) {
    for (int i = 0; i < count; ++i) {
      write_file(root / folder / fmt::format("{}.pgm", i), fmt::format("P2 1 1 65535 {}", brightest - 4 * i));
    }
  }
};

TEST_CASE_FIXTURE(DeepFixture, "one bit depth holds the brightest sample of the whole set") {
  add_deep("cat", 100, 1000);
  CHECK(load().bit_depth == 10);
  CHECK(load().image(1)[0] == std::byte{996 / 4});
  CHECK_MENTIONS(told, "use only 10 bits");

  write_file(root / "cat/50a.pgm", "P2 1 1 65535 4000");  // which no probe meets
  CHECK(load().bit_depth == 12);
  CHECK(load().image(1)[0] == std::byte{996 / 16});

  request.bit_depth = 10;
  CHECK(load().image(1)[0] == std::byte{996 / 4});
  CHECK_MENTIONS(told,
                 "clips 1 of 101 16-bit images; the brightest sample is 4000, in " + (root / "cat/50a.pgm").string());
  request.bit_depth = 16;
  CHECK(load().image(1)[0] == std::byte{4});
  CHECK_MENTIONS(told, "all but blacks out 101 of 101");
}

TEST_CASE_FIXTURE(DeepFixture, "only images to learn from decide the bit depth") {
  add({"cat"}, 2);
  CHECK(!load().bit_depth);
  add_deep("dog", 2, 1000);
  request.use = DataUse::scoring;
  CHECK(load().image(2)[0] == std::byte{4});
}

TEST_CASE("a thin image keeps eight pixels across") {
  CHECK(ImageSize{2048, 32}.shrunk_to(64) == ImageSize{64, 8});
  CHECK(ImageSize{3, 4000}.shrunk_to(64) == ImageSize{3, 64});
  CHECK(ImageSize{640, 480}.shrunk_to(64) == ImageSize{64, 48});
}

}  // namespace
}  // namespace holdfast::testing
