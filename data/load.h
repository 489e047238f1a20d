// From what the user names with --data to a Dataset.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/names.h"

namespace holdfast {

// Which of a class's pictures are held back. `order` takes the last, which keeps neighbouring video frames together.
enum class HoldBack { random, order };

struct DataRequest {
  std::string source;                   // a path, or "demo"; with a benchmark, empty for its download
  std::string benchmark;                // empty, or a preset's name: the files under `source` are that benchmark's
  std::vector<std::string> domains;     // which, in which order; empty for all, sorted naturally
  std::optional<ImageSize> image_size;  // if not given, the pictures' common size, shrunk to `largest_side`
  int largest_side = 64;
  uint64_t seed = 0;
  int threads = 1;

  std::string image_root;            // where the paths of lists and manifests start; empty for their own folder
  std::string layout;                // of folders, such as "split/class"; empty to recognise it
  std::vector<std::string> classes;  // an earlier run's table, to be kept; empty to make one
  double test_fraction = 0.2;        // held back from a domain that has no test split
  double validation = 0;             // if not 0, this fraction of the training pictures replaces the test split
  HoldBack hold_back = HoldBack::random;
  bool skip_damaged = false;  // name the pictures that cannot be read, and go on without them
  bool cache = true;          // keep the decoded pictures in cache_folder()

  bool adds_classes = false;    // those not in `classes` are appended to it, where they would be errors
  bool only_scores = false;     // a domain needs no training pictures, and beside a test split they are not read
  bool may_be_renamed = false;  // if it has one domain and `domains` names one, they are the same

  bool reads(Split split) const { return validation == 0 || split == Split::train || split == Split::none; }
};

struct LoadObserver {
  std::function<void(const std::string&)> notice = [](const std::string&) {};
  // Never called from two threads at once.
  std::function<void(int64_t done, int64_t total)> progress = [](int64_t, int64_t) {};
};

// Unless it only scores, every domain of the result has a training and a test picture. Some rows may be in no domain:
// those of an unused val split, and skipped pictures. The pixels may be a mapped file.
Dataset load_dataset(const DataRequest& request, const LoadObserver& observer = {});

// One picture as the network gets it, before normalisation: size.bytes() of RGB, written to `pixels`.
void load_picture(const std::filesystem::path& file, ImageSize size, std::byte* pixels);

}  // namespace holdfast
