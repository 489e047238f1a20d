// CIFAR-100's binary version as iCIFAR-20: the 20 coarse labels are the classes, and domain k holds the k-th smallest
// fine label of each. For `split-cifar100` it is one domain, whose classes are the 100 fine labels.
#include <array>
#include <bitset>

#include "data/datasets/benchmarks.h"
#include "data/datasets/records.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

constexpr int kSide = 32, kArea = kSide * kSide;
constexpr int kCoarseLabels = 20, kFineLabels = 100, kDomains = kFineLabels / kCoarseLabels;

struct Record {
  uint8_t coarse, fine;
  uint8_t planes[3 * kArea];
};

// The domain of each (coarse, fine) pair that occurs in the training records; -1 for the others.
using DomainTable = std::array<std::array<int, kFineLabels>, kCoarseLabels>;

DomainTable assign_domains(std::span<const Record> records, const std::string& file) {
  std::array<std::bitset<kFineLabels>, kCoarseLabels> seen;
  for (const Record& record : records) {
    if (record.coarse < kCoarseLabels && record.fine < kFineLabels) seen[record.coarse].set(record.fine);
  }
  DomainTable table;
  for (int coarse = 0; coarse < kCoarseLabels; ++coarse) {
    if (seen[coarse].count() != kDomains) {
      fail(ErrorKind::data, "{} is cut short, or not CIFAR-100: coarse label {} has {} fine labels, not {}", file,
           coarse, seen[coarse].count(), kDomains);
    }
    for (int fine = 0, domain = 0; fine < kFineLabels; ++fine) table[coarse][fine] = seen[coarse][fine] ? domain++ : -1;
  }
  return table;
}

}  // namespace

std::optional<Listing> list_cifar(const LayoutContext& context) {
  const auto has = [&](const char* name) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(context.folder / name, ignored);
  };
  if (!has("train.bin")) {
    if (!has("train") || !has("meta")) return std::nullopt;
    fail(ErrorKind::data,
         "{} holds CIFAR-100's Python pickles; holdfast reads its binary version, "
         "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
         context.folder.string());
  }

  const bool by_fine_label = context.request.benchmark == "split-cifar100";
  Listing listing;
  listing.numbered = true;
  if (by_fine_label) {
    listing.layout = "CIFAR-100";
    listing.classes.assign(read_class_names(context.folder / "fine_label_names.txt", kFineLabels));
    listing.domains.add("cifar100");
  } else {
    listing.layout = "CIFAR-100 as iCIFAR-20";
    listing.classes.assign(read_class_names(context.folder / "coarse_label_names.txt", kCoarseLabels));
    for (int domain = 1; domain <= kDomains; ++domain) listing.domains.add(fmt::format("domain{}", domain));
  }
  const auto images = std::make_shared<ArrayImages>();
  listing.source = images;

  DomainTable domains{};
  for (const Split split : splits_to_read(context.request, listing)) {
    const std::string file = context.folder / fmt::format("{}.bin", split_name(split));
    ImageArray& array = images->arrays[file];
    array = map_records(file, "CIFAR-100", sizeof(Record), kSide, {kSide, 1, kArea});
    const std::span records(reinterpret_cast<const Record*>(array.first), array.count);
    array.first = records[0].planes;
    if (split == Split::train) domains = assign_domains(records, file);
    for (int32_t row = 0; row < std::ssize(records); ++row) {
      const int coarse = records[row].coarse, fine = records[row].fine;
      if (coarse >= kCoarseLabels || fine >= kFineLabels || domains[coarse][fine] < 0) {
        fail(ErrorKind::data, "{} is damaged: record {} has the labels {} and {}", file, row, coarse, fine);
      }
      const auto [domain, label] = by_fine_label ? std::pair(0, fine) : std::pair(domains[coarse][fine], coarse);
      listing.add({.file = file, .domain = domain, .label = label, .split = split, .row = row});
    }
  }
  return listing;
}

}  // namespace holdfast
