#include "methods/prediction/predictor.h"

#include <doctest/doctest.h>

#include <cmath>
#include <thread>

#include "kernels/backend/host/files.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

constexpr int kOutputs = 5;
constexpr ImageSize kSize{10, 7};
const RuntimeOptions kOneThread{.device = "cpu", .threads = 1};

// Three classes, and a kept head.
TensorFile small_model() {
  const auto device = open_cpu({});
  Model network(*device, {4, Stem::small, kOutputs});
  network.initialize(1);
  return model_of(network, {{"a", "b", "c"}, kSize, Normalize::cifar});
}

std::vector<std::byte> random_pixels(int count) {
  Random random(0, "pixels");
  std::vector<std::byte> pixels(count * kSize.bytes());
  for (std::byte& value : pixels) value = static_cast<std::byte>(random.below(256));
  return pixels;
}

std::vector<float> logits_of(const Predictor& predictor, const std::vector<std::byte>& pixels, Range rows) {
  std::vector<float> logits(rows.size() * kOutputs);
  predictor.logits(pixels.data() + rows.begin * kSize.bytes(), rows.size(), logits);
  return logits;
}

}  // namespace

TEST_CASE("an image has the same logits alone as among any number of others") {
  const Predictor predictor(small_model(), kOneThread);
  const int count = 1100;  // more than one batch
  const auto pixels = random_pixels(count);
  const std::vector<float> all = logits_of(predictor, pixels, {0, count});
  CHECK(std::abs(all[0] - all[kOutputs]) > 1e-4);
  for (int size = 0; size < 70; ++size) {
    const std::vector<float> last = logits_of(predictor, pixels, {count - size, count});
    CHECK(
        std::equal(last.rbegin(), last.rend(), all.rbegin(), [](float a, float b) { return std::abs(a - b) < 1e-6; }));
  }
  std::vector<float> too_few(kOutputs);
  CHECK_ERROR(predictor.logits(pixels.data(), 2, too_few), "room for 5 logits");
}

TEST_CASE("threads that share a predictor each get their own images' logits") {
  const Predictor predictor(small_model(), kOneThread);
  const auto pixels = random_pixels(8);
  std::array<int, 4> wrong{};
  std::vector<std::jthread> threads;
  for (int i = 0; i < std::ssize(wrong); ++i) {
    const Range own{i, 2 * i + 1};
    threads.emplace_back([&, i, own, expected = logits_of(predictor, pixels, own)] {
      for (int call = 0; call < 100; ++call) wrong[i] += logits_of(predictor, pixels, own) == expected ? 0 : 1;
    });
  }
  threads.clear();
  CHECK(wrong == std::array<int, 4>{});
}

TEST_CASE("the likeliest classes are ranked, and share all the probability, among the named ones") {
  const Predictor predictor(small_model(), kOneThread);
  const std::array logits{1000.0f, 1001.0f, 1000.0f, 2000.0f, 0.0f};
  const std::vector<Guess> guesses = predictor.likeliest(logits, 4);
  REQUIRE(guesses.size() == 3);
  CHECK(std::array{guesses[0].label, guesses[1].label, guesses[2].label} == std::array{1, 0, 2});
  CHECK(guesses[0].probability == doctest::Approx(M_E / (M_E + 2)));
  CHECK(guesses[2].probability == doctest::Approx(1 / (M_E + 2)));
  CHECK(predictor.likeliest(logits, 1).size() == 1);
  CHECK_ERROR(predictor.likeliest(std::array{0.0f, NAN, 0.0f, 0.0f, 0.0f}, 1), "overflow");
}

TEST_CASE("a model's bytes in memory are read as its file is, and its metadata alone") {
  const ScratchFolder folder;
  const TensorFile model = small_model();
  model.write(folder / "model");
  const std::string bytes = read_file(folder / "model");
  const auto pixels = random_pixels(1);
  CHECK(logits_of(Predictor(TensorFile::parse(bytes, "memory"), kOneThread), pixels, {0, 1}) ==
        logits_of(Predictor(model, kOneThread), pixels, {0, 1}));
  CHECK(TensorFile::read_metadata(folder / "model") == model.metadata);

  for (const size_t size : {size_t{0}, size_t{7}, size_t{100}, bytes.size() - 1}) {
    CHECK_ERROR(TensorFile::parse(bytes.substr(0, size), "memory"),
                "memory is not a valid safetensors file: it is cut");
    replace_file(folder / "model", {bytes.substr(0, size)});
    CHECK_ERROR(TensorFile::read_metadata(folder / "model"), "cut short");
  }
}

TEST_CASE("a model with one flipped bit is refused, or is still the same model") {
  const ScratchFolder folder;
  TensorFile model = small_model();
  model.metadata["licence"] = "the user's own note";
  model.write(folder / "model");
  const std::string whole = read_file(folder / "model");
  const std::string checksum = checksum_of(parse_model(whole, "memory"));
  const size_t metadata_end = whole.find('}');
  for (size_t at = 0; at < whole.size(); at += at < metadata_end ? 1 : 499) {
    CAPTURE(at);
    std::string bytes = whole;
    bytes[at] ^= 1;
    std::optional<TensorFile> read;
    error_of([&] { read = parse_model(bytes, "memory"); });
    if (!read) continue;
    REQUIRE(checksum_of(*read) == checksum);
    for (const char* key : {"holdfast_format", "classes", "image_size", "normalize", "mean", "std"}) {
      REQUIRE(read->metadata[key] == model.metadata[key]);
    }
  }
}

TEST_CASE("a model with a faulty tensor is refused by that tensor's name") {
  const auto with = [](const std::string& name, const Shape& shape, float value) {
    TensorFile model = small_model();
    model.tensors[name] = HostTensor::of_floats(shape.extents(), std::vector<float>(shape.size(), value));
    const Predictor predictor(model, kOneThread);
  };
  CHECK_ERROR(with("layer1.0.conv2.weight", {4, 4, 3, 3}, NAN),
              "layer1.0.conv2.weight holds values that are not finite");
  CHECK_ERROR(with("layer2.1.bn1.running_var", {8}, -1), "layer2.1.bn1.running_var is negative");
  CHECK_ERROR(with("bn1.bias", {3}, 0), "bn1.bias has the shape [3]");
  CHECK_ERROR(with("conv1.weight", {20000, 3, 3, 3}, 0), "conv1.weight has the shape [20000");
  CHECK_ERROR(with("fc.weight", {kOutputs, 31}, 0), "fc.weight has the shape");
  CHECK_ERROR(with("fc.weight", {2, 32}, 0), "no head for its 3 classes");
}

}  // namespace holdfast::testing
