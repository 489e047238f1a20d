// Sets of digits side by side, each as its publisher's files or as folders of images.
#include <algorithm>

#include "data/datasets/benchmarks.h"
#include "data/datasets/idx.h"
#include "data/datasets/mat.h"
#include "data/datasets/search.h"
#include "data/readers/listed.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

constexpr int kDigits = 10;

enum class Format { folders, idx, mat, lists };

struct DigitSet {
  std::string name;
  Format format;
  std::string train, test;  // the publisher's files; for idx, how their names begin
  fs::path folder;

  const std::string& file(Split split) const { return split == Split::train ? train : test; }
};

// The names that MNIST's files have before and after unpacking.
std::vector<std::string> idx_names(const std::string& start, std::string_view content, int axes) {
  std::vector<std::string> names;
  for (const std::string_view ending : {"", ".gz"}) {
    for (const char joint : {'-', '.'}) {
      names.push_back(fmt::format("{}-{}{}idx{}-ubyte{}", start, content, joint, axes, ending));
    }
  }
  return names;
}

// A set's files lie in the top folder, or somewhere under a folder with its name. Under any other name they may be
// another set's: Fashion-MNIST's files are named like MNIST's.
std::vector<DigitSet> find_sets(const LayoutContext& context) {
  std::vector<DigitSet> known{{"mnist", Format::idx, "train", "t10k"},
                              {"mnist_m", Format::lists, "mnist_m_train_labels.txt", "mnist_m_test_labels.txt"},
                              {"svhn", Format::mat, "train_32x32.mat", "test_32x32.mat"},
                              {"syn", Format::mat, "synth_train_32x32.mat", "synth_test_32x32.mat"},
                              {"usps", Format::folders}};
  for (const std::string& name : context.request.domains) {
    const auto is_it = [&](const DigitSet& set) { return domain_key(set.name) == domain_key(name); };
    if (std::none_of(known.begin(), known.end(), is_it)) known.push_back({name, Format::folders});
  }

  std::vector<DigitSet> found;
  for (DigitSet& set : known) {
    std::vector<std::string> markers;
    if (set.format != Format::folders) {
      markers = set.format == Format::idx ? idx_names(set.train, "images", 3) : std::vector{set.train};
    }
    if (find_entry(context.folder, markers)) {
      set.folder = context.folder;
    } else if (const auto name = find_domain(context.names, set.name)) {
      const auto published = markers.empty() ? std::nullopt : find_folder(context.folder / *name, markers);
      set.name = *name;
      set.folder = published.value_or(context.folder / *name);
      if (!published) set.format = Format::folders;
    }
    if (!set.folder.empty()) found.push_back(set);
  }
  return found;
}

class DigitsReader {
 public:
  explicit DigitsReader(const LayoutContext& context) : context_(context) {
    listing_.layout = "sets of digits";
    listing_.source = source_;
    listing_.numbered = true;
    for (int digit = 0; digit < kDigits; ++digit) listing_.classes.add(std::to_string(digit));
  }

  void read(const DigitSet& set) {
    const int32_t domain = listing_.domains.add(set.name);
    const std::vector<std::string>& wanted = context_.request.domains;
    if (!wanted.empty() && !find_domain(wanted, set.name)) return;
    if (set.format == Format::folders) return append(read_folders(set), domain);
    for (const Split split : {Split::train, Split::test}) {
      if (!context_.request.reads(split)) {
        listing_.unread.insert(folded(set.name));
      } else if (set.format == Format::lists) {
        append(read_list_of(set, split), domain);
      } else {
        append(read_array(set, split), domain);
      }
    }
  }

  Listing finish() { return std::move(listing_); }

 private:
  Listing read_folders(const DigitSet& set) const {
    return list_folders({{.layout = "split/class"}, context_.findings, set.folder});
  }

  // The images of mnist_m_train_labels.txt are in mnist_m_train/.
  Listing read_list_of(const DigitSet& set, Split split) const {
    const std::string& name = set.file(split);
    const DataRequest request{.image_root = set.folder / name.substr(0, name.rfind('_'))};
    const LayoutContext context{request, context_.findings, set.folder};
    ListedImages images(context, "");
    read_list(name, {set.name, split}, images, context);
    return images.finish();
  }

  Listing read_array(const DigitSet& set, Split split) {
    const auto idx_file = [&](std::string_view content, int axes) {
      const std::vector<std::string> names = idx_names(set.file(split), content, axes);
      return find_entry(set.folder, names).value_or(set.folder / names[0]);
    };
    const std::string file = set.format == Format::idx ? idx_file("images", 3) : set.folder / set.file(split);
    const LabelledArray array = set.format == Format::idx ? read_idx_pair(file, idx_file("labels", 1)) : read_mat(file);
    source_->arrays[file] = array.images;
    Listing part;
    for (int32_t row = 0; row < array.images.count; ++row) {
      part.add({.file = file, .label = array.labels[row], .split = split, .row = row});
    }
    part.number_classes();
    return part;
  }

  void append(Listing part, int32_t domain) {
    const std::string key = domain_key(listing_.domains[domain]);
    const int largest = key == "svhn" || key == "syn" ? kDigits : kDigits - 1;  // SVHN calls the digit 0 "10"
    std::set<int32_t> refused;
    for (Sample& sample : part.samples) {
      const int64_t label = parse_integer(part.classes[sample.label]).value_or(-1);
      if (label < 0 || label > largest) {
        if (refused.insert(sample.label).second) {
          context_.findings.error("{}{} has the label '{}', which is not a digit", part.origin(sample), sample.path(),
                                  part.classes[sample.label]);
        }
        continue;
      }
      sample.domain = domain;
      sample.label = static_cast<int32_t>(label % kDigits);
      if (sample.list >= 0) sample.list += static_cast<int32_t>(listing_.lists.size());
      listing_.add(std::move(sample));
    }
    listing_.lists.insert(listing_.lists.end(), part.lists.begin(), part.lists.end());
  }

  const LayoutContext& context_;
  std::shared_ptr<ArrayImages> source_ = std::make_shared<ArrayImages>();
  Listing listing_;
};

}  // namespace

std::optional<Listing> list_digits(const LayoutContext& context) {
  const std::vector<DigitSet> sets = find_sets(context);
  const auto is_published = [](const DigitSet& set) { return set.format != Format::folders; };
  const bool all_named_found = sets.size() >= std::max<size_t>(context.request.domains.size(), 1);
  if (std::none_of(sets.begin(), sets.end(), is_published) &&
      (context.request.benchmark != "digits" || !all_named_found)) {
    return std::nullopt;
  }

  DigitsReader reader(context);
  for (const DigitSet& set : sets) reader.read(set);
  Listing listing = reader.finish();
  if (context.request.benchmark.empty() && context.request.domains.empty()) {
    context.findings.notice("{} is read as the digits of {}; name any other folder of digits in --domains",
                            context.folder.string(), some_of(listing.domains.names()));
  }
  return listing;
}

}  // namespace holdfast
