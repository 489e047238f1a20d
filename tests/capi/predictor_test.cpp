#include <fstream>
#include <thread>

#include "tests/capi/support.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

holdfast_picture encoded(const std::string& bytes) {
  return {.format = HOLDFAST_ENCODED, .data = bytes.data(), .size = bytes.size()};
}

struct Trained {
  const TinyDomain tiny{"d", 1};
  const LearnerHandle learner = new_learner();
  PredictorHandle predictor;

  Trained() {
    REQUIRE_OK(learn(learner, tiny.domain));
    predictor = predictor_of(learner);
  }
};

TEST_CASE_FIXTURE(Trained, "pixels in any layout give the logits of the file that holds them") {
  for (const int width : {8, 3, 67}) {
    for (const int format : {HOLDFAST_RGB, HOLDFAST_BGR, HOLDFAST_GREY}) {
      const int height = 21, channels = format == HOLDFAST_GREY ? 1 : 3;
      const std::vector<uint8_t> samples = noise(width * height * channels, width);
      const std::string file = fmt::format("P{} {} {} 255\n", channels == 1 ? 5 : 6, width, height) +
                               std::string(samples.begin(), samples.end());
      const std::vector<float> expected = logits_of(predictor, {encoded(file)});
      REQUIRE(expected.size() == 2);

      for (const int step : {channels, 4, 5}) {
        for (const int direction : {1, -1}) {
          // It ends with the last sample, so that a sanitizer sees any read past that.
          const int pitch = width * step + 7, top = direction > 0 ? 0 : (height - 1) * pitch;
          std::vector<uint8_t> buffer = noise((height - 1) * pitch + (width - 1) * step + channels, 9);
          for (int i = 0; i < std::ssize(samples); ++i) {
            const int c = i % channels, x = i / channels % width, y = i / channels / width;
            buffer[top + y * direction * pitch + x * step + (format == HOLDFAST_BGR ? 2 - c : c)] = samples[i];
          }
          CHECK(logits_of(predictor, {{format, &buffer[top], 0, width, height, direction * pitch, step}}) == expected);
        }
      }
    }
  }
}

TEST_CASE_FIXTURE(Trained, "a model opens from its folder, its file or its bytes") {
  const ScratchFolder folder;
  REQUIRE_OK(holdfast_learner_save(learner.get(), folder.path().c_str()));
  const std::string bytes = contents_of(folder / "model.safetensors");
  holdfast_predictor* opened[3];
  REQUIRE_OK(holdfast_predictor_open(folder.path().c_str(), kOnCpu, &opened[0]));
  REQUIRE_OK(holdfast_predictor_open((folder / "model.safetensors").c_str(), kOnCpu, &opened[1]));
  REQUIRE_OK(holdfast_predictor_open_memory(std::string(bytes).data(), bytes.size(), kOnCpu, &opened[2]));
  for (holdfast_predictor* one : opened) {
    CHECK(std::string(holdfast_predictor_info(one)->classes[1]) == "b");
    CHECK(logits_of({one, holdfast_predictor_destroy}, tiny.pictures) == logits_of(predictor, tiny.pictures));
  }
  CHECK_FAILS(holdfast_predictor_open_memory(bytes.data(), bytes.size() - 1, kOnCpu, opened), HOLDFAST_BAD_DATA,
              "the model in memory");
  CHECK(opened[0] == nullptr);
  std::string damaged = bytes;
  damaged[damaged.size() - 4] ^= 1;
  CHECK_FAILS(holdfast_predictor_open_memory(damaged.data(), damaged.size(), kOnCpu, opened), HOLDFAST_BAD_DATA,
              "checksum");
  std::ofstream(folder / "model.safetensors", std::ios::binary) << damaged;
  CHECK_FAILS(holdfast_predictor_open(folder.path().c_str(), kOnCpu, opened), HOLDFAST_BAD_DATA, "checksum");
  CHECK_FAILS(holdfast_predictor_open((folder / "gone").c_str(), kOnCpu, opened), HOLDFAST_BAD_DATA, "gone");
  CHECK_REFUSED(holdfast_predictor_open(nullptr, kOnCpu, opened), "path is null");
}

TEST_CASE_FIXTURE(Trained, "threads share a predictor, and each has its own error") {
  const std::string png = contents_of(tests_folder() / "user-files/images/png_rgb.png");
  const std::string jpeg = contents_of(tests_folder() / "user-files/images/jpeg_exif_6.jpg");
  const std::vector<std::vector<holdfast_picture>> jobs{tiny.pictures, {encoded(png)}, {encoded(jpeg), encoded(png)}};
  std::vector<std::vector<float>> expected;
  for (const auto& job : jobs) REQUIRE(!expected.emplace_back(logits_of(predictor_of(learner), job)).empty());

  std::vector<std::jthread> threads(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      CHECK(holdfast_predict(predictor.get(), nullptr, -1 - thread, nullptr, nullptr) == HOLDFAST_BAD_ARGUMENT);
      for (int call = thread; call < thread + 12; ++call)
        CHECK(logits_of(predictor, jobs[call % 3]) == expected[call % 3]);
      CHECK(holdfast_last_error() == fmt::format("count is {}", -1 - thread));
    });
  }
}

TEST_CASE_FIXTURE(Trained, "a bad image is refused, naming the fault") {
  holdfast_guess guesses[2];
  const auto predict = [&](const holdfast_picture& bad) {
    const holdfast_picture pictures[] = {tiny.pictures[0], bad};
    return holdfast_predict(predictor.get(), pictures, 2, guesses, nullptr);
  };
  const void* data = tiny.pixels.data();
  CHECK_REFUSED(predict({HOLDFAST_RGB, nullptr, 0, 8, 8}), "image 1: its data is null");
  CHECK_REFUSED(predict({0, data, 0, 8, 8}), "format is 0");
  CHECK_REFUSED(predict({HOLDFAST_RGB, data, 0, 8, -8}), "8x-8");
  CHECK_REFUSED(predict({HOLDFAST_RGB, data, 0, INT32_MAX, INT32_MAX}), "over the limit");
  CHECK_REFUSED(predict({HOLDFAST_RGB, data, 0, 8, 8, 8}), "row_stride is 8, but a row has 24 bytes");
  CHECK_REFUSED(predict({HOLDFAST_RGB, data, 0, 8, 8, INT64_MIN}), "row_stride");
  CHECK_REFUSED(predict({HOLDFAST_BGR, data, 0, 8, 8, 0, 2}), "pixel_stride is 2");
  CHECK_REFUSED(predict({HOLDFAST_ENCODED, data, 0}), "0 bytes");
  CHECK_FAILS(predict(encoded("<html>")), HOLDFAST_BAD_DATA, "image 1: not an image");
  CHECK_REFUSED(holdfast_predict(nullptr, tiny.pictures.data(), 1, guesses, nullptr), "predictor is null");
  CHECK_REFUSED(holdfast_predict(predictor.get(), nullptr, 1, guesses, nullptr), "pictures is null");
  CHECK_REFUSED(holdfast_predict(predictor.get(), tiny.pictures.data(), 1, nullptr, nullptr), "both null");
  CHECK(predict(tiny.pictures[1]) == HOLDFAST_OK);
}

}  // namespace
}  // namespace holdfast::testing
