// STL-10's binary files as the Processing benchmark. Each class's images are dealt to the four domains in turn, so
// that no domain rehearses another's images.
#include "data/datasets/benchmarks.h"
#include "data/datasets/effects.h"
#include "data/datasets/records.h"
#include "data/datasets/search.h"
#include "data/readers/files.h"

namespace holdfast {
namespace {

constexpr int kSide = 96, kArea = kSide * kSide, kClasses = 10;

struct ProcessedImages : ArrayImages {
  Image image(const Sample& sample) const override {
    return kEffects[effects.at(sample.file)[sample.row]].apply(ArrayImages::image(sample));
  }
  // The pixels also depend on the file of labels, which the cache does not watch.
  bool has_files() const override { return false; }

  std::map<std::string, std::vector<int32_t>> effects;  // of each row of each file
};

}  // namespace

std::optional<Listing> list_stl10(const LayoutContext& context) {
  if (!find_entry(context.folder, {"train_X.bin"})) return std::nullopt;

  Listing listing;
  listing.layout = "STL-10 as Processing";
  listing.numbered = true;
  listing.classes.assign(read_class_names(context.folder / "class_names.txt", kClasses));
  for (const Effect& effect : kEffects) listing.domains.add(effect.name);
  const auto source = std::make_shared<ProcessedImages>();
  listing.source = source;

  for (const Split split : splits_to_read(context.request, listing)) {
    const std::string file = context.folder / fmt::format("{}_X.bin", split_name(split));
    const std::string labels_file = context.folder / fmt::format("{}_y.bin", split_name(split));
    const int64_t count =
        (source->arrays[file] = map_records(file, "STL-10", 3 * kArea, kSide, {1, kSide, kArea})).count;
    const std::string labels = read_limited_file(labels_file);
    check_label_count(labels_file, std::ssize(labels), file, count);

    std::array<int32_t, kClasses> dealt{};
    for (int32_t row = 0; row < count; ++row) {
      const int label = static_cast<uint8_t>(labels[row]) - 1;
      if (label < 0 || label >= kClasses) {
        fail(ErrorKind::data, "{} is damaged: record {} has the label {}", labels_file, row, label + 1);
      }
      const int32_t domain = source->effects[file].emplace_back(dealt[label]++ % kEffects.size());
      listing.add({.file = file, .domain = domain, .label = label, .split = split, .row = row});
    }
  }
  return listing;
}

}  // namespace holdfast
