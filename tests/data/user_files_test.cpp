// Every case of tests/user-files.
#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "data/loader/summary.h"
#include "kernels/backend/host/files.h"
#include "tests/data/image_files.h"

namespace holdfast::testing {
namespace {

using Json = nlohmann::json;

std::filesystem::path user_file(const std::string& name) { return tests_folder() / "user-files" / name; }
Json cases(const char* kind) { return Json::parse(read_file(user_file("expected.json"))).at(kind); }

struct Difference {
  int largest = 0;
  double mean = 0;
};

Difference compare(const std::filesystem::path& file, const Json& reference) {
  const ImageSize size{reference["width"], reference["height"]};
  std::vector<std::byte> got(size.bytes());
  load_image(file, size, kFullBitDepth, got.data());
  const std::string ppm = read_file(user_file(reference["pixels"]));
  Difference difference;
  for (size_t i = 0; i < got.size(); ++i) {
    const int error = std::abs(std::to_integer<int>(got[i]) - static_cast<uint8_t>(ppm[ppm.size() - got.size() + i]));
    difference.largest = std::max(difference.largest, error);
    difference.mean += static_cast<double>(error) / size.bytes();
  }
  return difference;
}

bool is_readable_here(const std::string& name) {
#ifndef HOLDFAST_LIBGD
  if (name.starts_with("bmp_rle")) return false;
#endif
  return std::ranges::all_of(Names{"GIF", "WebP", "TIFF", "HEIC", "AVIF"}, [&](const std::string& format) {
    return !name.starts_with(lowercase(format)) || is_readable(format);
  });
}

TEST_CASE("images decode as the references say, or are refused by name") {
  const Json images = cases("images");
  REQUIRE(images.size() == 86);
  for (const Json& image : images) {
    const std::filesystem::path file = user_file(image["file"]);
    const std::string name = file.filename();
    CAPTURE(name);
    if (image["expect"] == "refuse" || !is_readable_here(name)) {
      CHECK_ERROR(ImageFile(file).decode(kFullBitDepth), name);
      continue;
    }
    CHECK(ImageSource().measure({file}) == ImageSize{image["decoded"]["width"], image["decoded"]["height"]});
    for (const char* key : {"decoded", "resized"}) {
      if (!image.contains(key)) continue;
      const Difference difference = compare(file, image[key]);
      CHECK(difference.largest <= image[key]["max_abs"].get<int>());
      CHECK(difference.mean <= image[key]["mean_abs"].get<double>());
    }
  }
}

TEST_CASE("resizing gives the references' very bytes") {
  const Json resizes = cases("resize");
  REQUIRE(resizes.size() == 12);
  for (const Json& resize : resizes) CHECK(compare(user_file(resize["file"]), resize["resized"]).largest == 0);
}

void check_samples(const Inspection& found, const Json& layout, const std::filesystem::path& base) {
  const Dataset& dataset = found.dataset;
  const Names classes = layout["classes"];
  CHECK(found.listing.domains.names() == layout["domains"].get<Names>());
  CHECK(dataset.classes == classes);

  std::map<std::string, int64_t> rows;
  for (int64_t row = 0; row < dataset.rows(); ++row) {
    if (!found.damaged[row]) rows[found.listing.samples[row].path()] = row;
  }
  REQUIRE(rows.size() == layout["samples"].size());
  for (const Json& want : layout["samples"]) {
    const int64_t row = rows.at(base / want[0].get<std::string>());
    const Domain& domain = dataset.domains[found.listing.samples[row].domain];
    const auto trained = std::count(domain.train.begin(), domain.train.end(), row);
    const auto tested = std::count(domain.test.begin(), domain.test.end(), row);
    const std::string split = want[2];
    CHECK(domain.name == want[1].get<std::string>());
    CHECK(trained + tested == (split == "val" ? 0 : 1));
    if (split != "unsplit") CHECK(trained == (split == "train" ? 1 : 0));
    CHECK(classes[dataset.labels[row]] == want[3].get<std::string>());
    for (int c = 0; c < 3; ++c) CHECK(std::abs(mean_colour(dataset, row)[c] - want[4 + c].get<double>()) <= 4);
  }
}

TEST_CASE("data sets give the listed samples, or are refused with the cause") {
  const Json layouts = cases("layouts");
  REQUIRE(layouts.size() == 39);
  std::map<std::string, Names> class_tables;
  for (const Json& layout : layouts) {
    const std::string name = layout["name"];
    CAPTURE(name);
    Fixture set;
    const std::string unpack =
        fmt::format("tar -xzf '{}' -C '{}'", user_file(layout["archive"]).string(), set.scratch.path().string());
    REQUIRE(std::system(unpack.c_str()) == 0);
    const std::filesystem::path base = set.scratch / name;
    set.request.source = base / layout["root"].get<std::string>();
    if (layout.contains("image_root")) set.request.image_root = base / layout["image_root"].get<std::string>();
    if (layout.contains("continues")) set.request.classes = class_tables.at(layout["continues"]);

    const std::string error = error_of([&] { set.load(); });
    for (const std::string& text : layout.value("must_mention", Names())) CHECK_MENTIONS(set.told + error, text);
    const bool has_damage = name == "damaged_files" || name == "lists_missing_file";
    const bool is_refused = layout["expect"] == "refuse" || name == "csv_failed_lookup";
    CHECK_MESSAGE((error != "(no error)") == (has_damage || is_refused), error);
    if (is_refused) continue;

    set.request.skip_damaged = has_damage;
    const Inspection found = set.inspect();
    CHECK(found.errors.empty());
    for (const std::string& text : layout.value("must_mention", Names())) CHECK_MENTIONS(set.told, text);
    check_samples(found, layout, base);
    class_tables[name] = found.dataset.classes;
  }
}

}  // namespace
}  // namespace holdfast::testing
