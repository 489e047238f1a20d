// Pairs of .npy files, a pair per domain: Train/Domain1.npy with Train/labels1.npy, or NAME.npy with NAME_labels.npy.
#include <algorithm>

#include "data/readers/files.h"
#include "data/readers/folder_tree.h"
#include "data/readers/image_array.h"
#include "data/readers/layouts.h"
#include "data/readers/npy.h"
#include "data/readers/numbers.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

// N x H x W, N x H x W x C or N x C x H x W, where C is 1 or 3.
ImageArray map_images(const std::string& file) {
  const MappedFile mapped(file);
  const NpyArray array(mapped.bytes(), file);
  const std::vector<int64_t>&shape = array.shape, &strides = array.strides;
  const auto is_channels = [&](int axis) { return shape.size() == 4 && (shape[axis] == 1 || shape[axis] == 3); };
  if (array.element_bytes != 1 || array.is_signed || (shape.size() != 3 && !is_channels(3) && !is_channels(1))) {
    fail(ErrorKind::data, "{} holds {}, but images are NxHxWx3 or NxHxW of uint8", file, array.describe());
  }
  int row_axis = 1;
  int64_t channel_stride = 0;
  if (shape.size() == 4) {
    const int channel_axis = is_channels(3) ? 3 : 1;
    row_axis = channel_axis == 1 ? 2 : 1;
    channel_stride = shape[channel_axis] == 1 ? 0 : strides[channel_axis];
  }
  const ImageSize size = naming(file, [&] { return checked_size(shape[row_axis + 1], shape[row_axis]); });
  return {.owner = mapped.memory(),
          .first = array.data,
          .count = checked_rows(shape[0], file),
          .step = strides[0],
          .size = size,
          .strides = {strides[row_axis], strides[row_axis + 1], channel_stride}};
}

std::vector<int32_t> read_labels(const std::string& file, int64_t count, const std::string& images_file) {
  const MappedFile mapped(file);
  const NpyArray array(mapped.bytes(), file);
  if (array.shape != std::vector{count} && array.shape != std::vector<int64_t>{count, 1}) {
    fail(ErrorKind::data, "{} holds {}, but {} needs {}", file, array.describe(), images_file, counted(count, "label"));
  }
  std::vector<int32_t> labels;
  for (int64_t row = 0; row < count; ++row) {
    const int64_t label = array.integer_at(row * array.strides[0]);
    if (!is_class_number(label))
      fail(ErrorKind::data, "{}#{}: {}", file, row, describe_bad_class_number(std::to_string(label)));
    labels.push_back(static_cast<int32_t>(label));
  }
  return labels;
}

// The .npy files of one folder.
struct ArrayFolder {
  fs::path path;
  Split split;
  std::vector<std::string> images;
  std::map<std::string, std::string> labels;  // by their lower-case stem

  ArrayFolder(fs::path folder, Split its_split, const std::vector<std::string>& names)
      : path(std::move(folder)), split(its_split) {
    for (const std::string& name : names) {
      if (!lowercase(name).ends_with(".npy")) continue;
      const std::string stem = lowercase(fs::path(name).stem().native());
      if (stem.starts_with("labels") || stem.ends_with("_labels")) {
        labels.emplace(stem, name);
      } else {
        images.push_back(name);
      }
    }
  }

  // Takes the labels of the images `stem`.npy out of `labels`.
  std::string take_labels(const std::string& stem) {
    const std::string numbered = "labels" + stem.substr(stem.find_last_not_of("0123456789") + 1);
    for (const std::string& key : {lowercase(stem) + "_labels", numbered}) {
      if (const auto found = labels.extract(key)) return path / found.mapped();
    }
    fail(ErrorKind::data, "{}.npy has no {}.npy or {}_labels.npy beside it", (path / stem).string(), numbered, stem);
  }
};

}  // namespace

std::optional<Listing> list_arrays(const LayoutContext& context) {
  std::vector<ArrayFolder> folders{{context.folder, Split::none, context.names}};
  for (const std::string& name : context.names) {
    const fs::path inner = context.folder / name;
    if (const auto split = parse_split(name)) folders.emplace_back(inner, *split, names_in(inner));
  }
  // A stray array beside folders of images does not make this layout.
  const auto has_pair = [](const ArrayFolder& folder) { return !folder.images.empty() && !folder.labels.empty(); };
  if (std::none_of(folders.begin(), folders.end(), has_pair)) return std::nullopt;

  Listing listing;
  listing.layout = "pairs of .npy files";
  const auto source = std::make_shared<ArrayImages>();
  listing.source = source;
  for (ArrayFolder& folder : folders) {
    if (!context.request.reads(folder.split)) {
      for (const std::string& name : folder.images) listing.unread.insert(folded(fs::path(name).stem().native()));
      continue;
    }
    for (const std::string& name : folder.images) {
      const std::string file = folder.path / name, stem = fs::path(name).stem();
      std::vector<int32_t> labels;
      try {
        const std::string labels_file = folder.take_labels(stem);
        labels = read_labels(labels_file, (source->arrays[file] = map_images(file)).count, file);
      } catch (const Error& error) {
        context.findings.error("{}", error.what());
      }
      const int32_t domain = listing.domains.add(stem);
      for (int32_t row = 0; row < std::ssize(labels); ++row) {
        listing.add({.file = file, .domain = domain, .label = labels[row], .split = folder.split, .row = row});
      }
    }
    for (const auto& [stem, name] : folder.labels) {
      context.findings.error("{} has no images beside it", (folder.path / name).string());
    }
  }
  listing.number_classes();
  read_numbers(listing, context.request, ClassNames::numbers, context.findings);
  return listing;
}

}  // namespace holdfast
