// The benchmarks' files, in miniature.
#include <doctest/doctest.h>
#include <zlib.h>

#include "data/datasets/effects.h"
#include "data/datasets/idx.h"
#include "data/datasets/mat.h"
#include "tests/data/files.h"

namespace holdfast::testing {
namespace {

using namespace std::string_literals;

// An element of a MATLAB 5 file, in this machine's byte order.
std::string mat_element(uint32_t type, std::string_view content) {
  const uint32_t tag[] = {type, static_cast<uint32_t>(content.size())};
  return std::string(reinterpret_cast<const char*>(tag), sizeof tag).append(content).append(-content.size() % 8, '\0');
}

// The values are stored as bytes whatever their class, as MATLAB does for small whole numbers.
std::string mat_variable(std::string_view name, char its_class, const std::vector<int32_t>& shape,
                         std::string_view values) {
  return mat_element(14, mat_element(6, its_class + std::string(7, '\0')) +
                             mat_element(5, {reinterpret_cast<const char*>(shape.data()), 4 * shape.size()}) +
                             mat_element(1, name) + mat_element(2, values));
}

std::string mat_file(const std::vector<int32_t>& shape, std::string_view pixels, std::string_view labels) {
  constexpr char kDouble = 6, kUint8 = 9;
  return fmt::format("{:124}", "MATLAB 5.0 MAT-file") + "\0\1IM"s + mat_variable("X", kUint8, shape, pixels) +
         mat_variable("y", kDouble, {static_cast<int32_t>(labels.size()), 1}, labels);
}

void write_gzipped(const std::filesystem::path& file, std::string_view bytes) {
  write_file(file, "");
  gzFile stream = gzopen(file.c_str(), "wb");
  gzwrite(stream, bytes.data(), bytes.size());
  gzclose(stream);
}

void add_mnist(const std::filesystem::path& folder) {
  write_gzipped(folder / "train-images-idx3-ubyte.gz", idx_file({2, 2, 2}, "abcdefgh"));
  write_gzipped(folder / "train-labels-idx1-ubyte.gz", idx_file({2}, "\7\2"));
  write_file(folder / "t10k-images.idx3-ubyte", idx_file({1, 2, 2}, "ijkl"));
  write_file(folder / "t10k-labels.idx1-ubyte", idx_file({1}, "\3"));
}

std::string pixels_of(const Dataset& dataset, int64_t row) {
  return {reinterpret_cast<const char*>(dataset.image(row)), static_cast<size_t>(dataset.size.bytes())};
}

TEST_CASE_FIXTURE(Fixture, "digits mixes the publishers' files with folders, in the benchmark's order") {
  add_mnist(root / "MNIST/raw");
  write_file(root / "FashionMNIST/raw/train-images-idx3-ubyte", "not digits");
  add({"MNIST-M/mnist_m/mnist_m_train", "MNIST-M/mnist_m/mnist_m_test", "svhn/train/10", "svhn/test/1"});
  write_file(root / "MNIST-M/mnist_m/mnist_m_train_labels.txt", "0.ppm 5\n");
  write_file(root / "MNIST-M/mnist_m/mnist_m_test_labels.txt", "0.ppm 6\n");
  request.benchmark = "digits";
  CHECK_ERROR(load(), "needs syn");

  add({"usps/train/8", "usps/test/9"});
  CHECK(summary() == "MNIST: 7 2 / 3; MNIST-M: 5 / 6; svhn: 0 / 1; usps: 8 / 9");
  CHECK_MENTIONS(told, "USPS is the fourth domain");
  CHECK(pixels_of(load(), 1) == "eeefffggghhh");

  add({"SynthDigits/train/4", "SynthDigits/test/4"});
  CHECK(summary() == "MNIST: 7 2 / 3; MNIST-M: 5 / 6; svhn: 0 / 1; SynthDigits: 4 / 4");
  request.domains = {"usps", "mnist_m"};
  CHECK(summary() == "usps: 8 / 9; MNIST-M: 5 / 6");
  add({"usps/train/10"});
  CHECK_ERROR(load(), "has the label '10', which is not a digit");
}

TEST_CASE_FIXTURE(Fixture, "MNIST is recognised without a preset, and validation leaves its test files unopened") {
  add_mnist(root);
  CHECK(summary() == "mnist: 7 2 / 3");
  write_file(root / "train-labels-idx1-ubyte", idx_file({2}, "\7\7"));
  write_file(root / "t10k-images.idx3-ubyte", "damaged");
  CHECK_ERROR(load(), "t10k-images.idx3-ubyte is not an idx file");
  request.validation = 0.5;
  CHECK(summary() == "mnist: 7 / 7");
}

TEST_CASE_FIXTURE(Fixture, "a faulty idx file is refused by name, and an oversized one from its header") {
  write_file(root / "labels", idx_file({2}, "\0\1"s));
  const auto read = [&](std::string_view bytes) {
    write_gzipped(root / "images", bytes);
    return read_idx_pair(root / "images", root / "labels");
  };
  CHECK_ERROR(read(idx_file({2, 1, 1}, "a")), "images is cut short");
  CHECK_ERROR(read(idx_file({2, 1, 1}, "abc")), "longer than its header says");
  CHECK_ERROR(read(idx_file({1, 1, 1}, "a")), "holds 2 labels, but");
  CHECK_ERROR(read(idx_file({2, 0, 1}, "")), "empty array");
  CHECK_ERROR(read(idx_file({2, 30'000, 30'000}, "")), "announces 1800000000 values");
  CHECK_ERROR(read(idx_file({2, UINT32_MAX, UINT32_MAX}, "")), "over the limit of 4.0 GB");
  CHECK_ERROR(read(idx_file({UINT32_MAX, 1, 1}, "")), "over the limit of 20000000 images");

  REQUIRE(read(idx_file({2, 1, 1}, "ab")).labels == std::vector{0, 1});
  std::filesystem::resize_file(root / "images", std::filesystem::file_size(root / "images") - 5);
  CHECK_ERROR(read_idx_pair(root / "images", root / "labels"), "cannot unpack");
}

TEST_CASE_FIXTURE(Fixture, "SVHN's arrays are column-major, and its label 10 is the digit 0") {
  const std::string whole = mat_file({2, 2, 3, 2}, "adgjbehkcfilADGJBEHKCFIL", "\12\1");
  write_file(root / "train_32x32.mat", whole);
  write_file(root / "test_32x32.mat", mat_file({2, 2, 3}, "mnopqrstuvwx", "\11"));
#ifdef HOLDFAST_MATIO
  CHECK(summary() == "svhn: 0 1 / 9");
  CHECK(pixels_of(load(), 1) == "ABCGHIDEFJKL");

  const auto read = [&](std::string_view bytes) {
    write_file(root / "other.mat", bytes);
    return read_mat(root / "other.mat");
  };
  CHECK_ERROR(read(mat_file({1, 1, 3, 2}, "abcdef", "\1")), "y must hold 2 numbers");
  CHECK_ERROR(read(mat_file({1, 1, 2, 1}, "ab", "\1")), "X must be");
  CHECK_ERROR(read(mat_file({32, 32, 3, 2'000'000}, "", "\1")), "over the limit");
  CHECK_ERROR(read(whole.substr(0, whole.size() - 1)), "other.mat is cut short");
  for (size_t size = 0; size < whole.size(); size += 5) CHECK_ERROR(read(whole.substr(0, size)), "other.mat");

  const std::string pixels = speckles(300), stream = zlib_stream(mat_variable("X", 9, {10, 10, 3}, pixels));
  const auto read_compressed = [&](const std::string& x) {
    const std::string element = mat_element(15, x).substr(0, 8 + x.size());  // which has no padding
    const LabelledArray array = read(whole.substr(0, 128) + element + mat_variable("y", 6, {1, 1}, "\1"));
    return std::string(array.images.first, array.images.first + pixels.size());
  };
  CHECK(read_compressed(stream) == pixels);
  for (size_t bit = 8 * (stream.size() - 60); bit < 8 * stream.size(); bit += 3) {
    std::string seen = pixels;
    error_of([&] { seen = read_compressed(with_flipped_bit(stream, bit)); });
    REQUIRE(seen == pixels);
  }
#else
  CHECK_ERROR(load(), "install libmatio-dev");
#endif
}

TEST_CASE_FIXTURE(Fixture, "PACS is read from its train and crossval lists, or from folders") {
  request.benchmark = "pictures";
  const Names domains{"sketch", "cartoon", "art_painting", "photo"};
  for (const std::string& domain : domains)
    add({"Raw images/kfold/" + domain + "/dog", "Raw images/kfold/" + domain + "/house"}, 2);
  CHECK(summary().starts_with("sketch: dog house / dog house; cartoon: "));
  CHECK_MENTIONS(told, "has 2 classes, but pictures has 7");

  for (const std::string& domain : domains) {
    const auto list = [&](const char* split) { return root / fmt::format("splits/{}_{}_kfold.txt", domain, split); };
    write_file(list("train"), fmt::format("{0}/house/0.ppm 6\n{0}/dog/0.ppm 1\n", domain));
    write_file(list("crossval"), domain + "/dog/1.ppm 1\n");
    write_file(list("test"), domain + "/house/0.ppm 6\n");
  }
  CHECK(summary() ==
        "sketch: house dog / dog; cartoon: house dog / dog; art_painting: house dog / dog; photo: house dog / dog");
  CHECK(load().classes == Names{"dog", "house"});
}

TEST_CASE_FIXTURE(Fixture, "DN4IL's lists find DomainNet beside them, or at the image root") {
  for (const std::string domain : {"clipart", "infograph", "painting", "quickdraw", "real", "sketch"}) {
    add({"DomainNet/" + domain + "/cat"}, 2);
    write_file(root / "lists" / (domain + "_train.txt"), domain + "/cat/0.ppm 0\n");
    write_file(root / "lists" / (domain + "_test.txt"), domain + "/cat/1.ppm 0\n");
  }
  const std::string expected =
      "real: 0 / 0; clipart: 0 / 0; infograph: 0 / 0; painting: 0 / 0; sketch: 0 / 0; quickdraw: 0 / 0";
  request.benchmark = "dn4il";
  CHECK(summary() == expected);
  request.source = root / "lists";
  CHECK_ERROR(load(), "--image-root");
  request.image_root = root / "DomainNet";
  CHECK(summary() == expected);
}

TEST_CASE_FIXTURE(Fixture, "STL-10's classes are dealt to four domains, each with its effect") {
  constexpr size_t kArea = 96 * 96;
  std::string image = std::string(kArea, 100) + std::string(kArea, 50) + std::string(kArea, 20), images;
  image[96] = 0;  // the red of the top row's second pixel
  for (int i = 0; i < 5; ++i) images += image;
  write_file(root / "stl10_binary/class_names.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n");
  for (const std::string split : {"train", "test"}) {
    if (split == "test") std::replace(images.begin(), images.end(), char{20}, char{90});
    write_file(root / "stl10_binary" / (split + "_X.bin"), images);
    write_file(root / "stl10_binary" / (split + "_y.bin"), "\1\1\12\1\1");
  }
  request.benchmark = "processing";
  request.image_size = {96, 96};
  CHECK(summary() == "brightness: a j / a j; grayscale: a / a; sharpness: a / a; contrast: a / a");
  request.domains = {"contrast", "grayscale", "brightness"};
  const Dataset dataset = load();
  const auto corner = [&](int domain) {
    const std::string pixels = pixels_of(dataset, dataset.domains[domain].train[0]);
    return std::vector<uint8_t>(pixels.begin(), pixels.begin() + 4);
  };
  CHECK(corner(0) == std::vector<uint8_t>{138, 38, 0, 0});  // twice as far from the mean gray, 62
  CHECK(corner(1) == std::vector<uint8_t>{62, 62, 62, 32});
  CHECK(corner(2) == std::vector<uint8_t>{150, 75, 30, 0});

  write_file(root / "stl10_binary/test_y.bin", "\1\1\13\1\1");
  CHECK_ERROR(load(), "test_y.bin is damaged: record 2 has the label 11");
  write_file(root / "stl10_binary/test_y.bin", "\1");
  CHECK_ERROR(load(), "holds 1 label, but");
}

TEST_CASE("sharpness moves a pixel away from its smoothed self, and keeps the border") {
  const uint8_t levels[] = {10, 10, 10, 10, 23, 10, 10, 10, 10};
  const Image sharp = kEffects[2].apply(Image::from_rgb(levels, {3, 3}, {3, 1, 0}));
  CHECK(sharp.row(1)[4] == 15 + 5 * (23 - 15));
  CHECK(sharp.row(1)[0] == 10);
}

TEST_CASE_FIXTURE(Fixture, "a preset without its files says how to get them") {
  write_file(root / "notes.md", "");
  request.benchmark = "icifar20";
  CHECK_ERROR(load(), "run `holdfast get icifar20`");
  request.benchmark = "imagenet";
  CHECK_ERROR(load(), "is not one of icifar20, dn4il");
}

}  // namespace
}  // namespace holdfast::testing
