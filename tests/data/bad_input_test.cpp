// Damaged, oversized and mutated input.
#include <doctest/doctest.h>

#include "data/limits.h"
#include "kernels/common/files.h"
#include "kernels/common/random.h"
#include "tests/data/fuzz_target.h"

namespace holdfast::testing {
namespace {

using namespace std::string_literals;

std::string user_picture(const std::string& name) { return read_file(tests_folder() / "user-files/images" / name); }

std::vector<int> reds_of(std::string_view bytes) {
  const Picture picture = decode_picture(bytes);
  std::vector<int> reds(picture.area());
  for (size_t i = 0; i < reds.size(); ++i) reds[i] = picture.pixels.get()[4 * i];
  return reds;
}

TEST_CASE("every kind of PNM is scaled by its own range") {
  CHECK(reds_of("P1 3 1 1 01") == std::vector{0, 255, 0});
  CHECK(reds_of("P4 2 2 \x80\x40") == std::vector{0, 255, 255, 0});
  CHECK(reds_of("P3 2 1 #c\r10 1 0 0 10 0 0") == std::vector{26, 255});
  CHECK(reds_of("P5 2 1 1023\n\x02\x00\x03\xFF"s) == std::vector{128, 255});
  CHECK_ERROR(decode_picture("P5 1 1 100\n\xFF"), "over its maximum");
}

TEST_CASE("the spare byte of a 32-bit BMP is not alpha") {
  const std::string plain = user_picture("bmp_32_unused_alpha.bmp");
  std::string littered = plain;
  littered.back() = 7;
  CHECK(reds_of(littered) == reds_of(plain));
}

TEST_CASE("a picture cut at any point is refused, or is still whole") {
  for (const char* name :
       {"jpeg_baseline_420.jpg", "jpeg_progressive.jpg", "jpeg_restart_markers.jpg", "png_rgb.png", "bmp_24.bmp",
        "bmp_palette.bmp", "gif_still.gif", "ppm_16bit.ppm", "webp_lossy.webp", "tiff_lzw.tif", "tiff_gray16.tiff"}) {
    CAPTURE(name);
    const std::string whole = user_picture(name);
    for (size_t size = 0; size < whole.size(); size += whole.size() - size < 64 ? 1 : 13) {
      CAPTURE(size);
      std::vector<int> reds;
      error_of([&] { reds = reds_of(whole.substr(0, size)); });
      REQUIRE((reds.empty() || reds == reds_of(whole)));
    }
  }
}

TEST_CASE("a picture past the limits is refused from its header") {
  std::string jpeg = user_picture("jpeg_baseline_420.jpg");
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "````");
  CHECK_ERROR(decode_picture(jpeg), "24672x24672 is over the limit");
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "0000");  // 12336x12336
  CHECK_ERROR(decode_picture(jpeg), "unreadable JPEG");
  CHECK_ERROR(decode_picture("P6 4294967295 4294967295 255\n"), "over the limit");
  CHECK_ERROR(decode_picture("P6 15000 15000 255\n"), "cut short");
  CHECK_ERROR(decode_picture("P6 0 1 255\n"), "0x1");

  const ScratchFolder folder;
  write_file(folder / "huge.png", "");
  std::filesystem::resize_file(folder / "huge.png", limits::kFileBytes + 1);
  CHECK_ERROR(read_picture(folder / "huge.png"), "huge.png holds 1.0 GB, over the limit");
}

TEST_CASE("a JPEG with damaged tables or a hole in its data is refused" *
          doctest::skip(jpeg_library() == "stb_image")) {
  const std::string whole = user_picture("jpeg_baseline_420.jpg");
  CHECK_ERROR(decode_picture(std::string(whole).replace(whole.find("\xFF\xC4") + 5, 16, 16, 'x')), "Huffman table");
  CHECK_ERROR(decode_picture(std::string(whole).erase(whole.size() - 102, 100)), "Corrupt JPEG data");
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

}  // namespace
}  // namespace holdfast::testing
