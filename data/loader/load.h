// From what the user names with --data to a Dataset.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/readers/names.h"

namespace holdfast {

// Which of a class's images are held back. `order` takes the last, which keeps neighbouring video frames together.
enum class HoldBack { random, order };

enum class DataUse {
  learning,   // each domain has a training and a test side; see holdout.h
  scoring,    // a domain has its test split or, if it has none, all its images in `train`
  as_listed,  // all rows are where the files put them, even those that cannot be read
};

class Sides;

struct DataRequest {
  std::string source;                   // a path, or "demo"; with a benchmark, empty for its download
  std::string benchmark;                // empty, or a preset's name: the files under `source` are that benchmark's
  std::vector<std::string> domains;     // which, in which order; empty for all, sorted naturally
  std::optional<ImageSize> image_size;  // if not given, size_for() the images' common size
  int largest_side = 64;
  int patch = 1;  // a transformer's
  int threads = 1;
  std::optional<int> bit_depth;  // of 16-bit files; if not given, what they need for learning, and else the full one

  std::string image_root;            // where the paths of lists and manifests start; empty for their own folder
  std::string layout;                // of folders, such as "split/class"; empty to recognise it
  std::vector<std::string> classes;  // an earlier run's table, to which others are appended
  double test_fraction = 0.2;        // held back from a domain that has no test split
  double validation = 0;             // if not 0, this fraction of the training images replaces the test split
  HoldBack hold_back = HoldBack::random;
  bool keeps_numbers = false;  // integer labels are indices even if they leave most unused, as under a kept head
  int tasks = 0;               // for split_into_tasks(), which is the caller's to apply; 0 keeps the domains
  bool skip_damaged = false;   // name the images that cannot be read, and go on without them
  bool cache = true;           // keep the decoded images in cache_folder()

  DataUse use = DataUse::learning;
  const Sides* sides = nullptr;  // of images that were seen before
  bool extends_run = false;      // so a domain may have its other side elsewhere
  bool may_be_renamed = false;   // if it has one domain and `domains` names one, they are the same

  Split scored_side() const { return validation > 0 ? Split::val : Split::test; }
  bool reads(Split split) const { return validation == 0 || split == Split::train || split == Split::none; }

  // Shrunk to `largest_side`. A transformer needs detail to span several patches, so it gets images 3.5 times as
  // large, with a longer side of 112 to 224, in whole patches.
  ImageSize size_for(ImageSize common) const {
    if (patch == 1) return common.shrunk_to(largest_side);
    const double longer = std::max(common.width, common.height),
                 scale = std::clamp(3.5 * longer, 112.0, 224.0) / longer;
    const auto whole = [&](int side) {
      return std::max(1, static_cast<int>(std::lround(side * scale / patch))) * patch;
    };
    return {whole(common.width), whole(common.height)};
  }
};

struct LoadObserver {
  std::function<void(const std::string&)> notice = [](const std::string&) {};
  // Never called from two threads at once.
  std::function<void(int64_t done, int64_t total)> progress = [](int64_t, int64_t) {};
};

// For a new run's learning, every domain has a training image and, unless copies leave none, a test image. Some
// rows may be in no domain: those of an unused val split, skipped images, and copies on the wrong side. The pixels
// may be a mapped file.
Dataset load_dataset(const DataRequest& request, const LoadObserver& observer = {});

// One image as the network gets it, before normalisation: size.bytes() of RGB, written to `pixels`. Returns
// Image::brightest.
uint16_t load_image(const std::filesystem::path& file, ImageSize size, int bit_depth, std::byte* pixels);

}  // namespace holdfast
