#include "data/readers/layouts.h"

#include <tuple>

#include "data/datasets/benchmarks.h"
#include "data/readers/files.h"
#include "data/readers/folder_tree.h"
#include "data/readers/listed.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

// Files that people give as a data set, and that are not text.
void refuse_other_formats(const fs::path& file) {
  constexpr std::string_view kArchive = "an archive; unpack it, and give the folder";
  constexpr std::string_view kImage = "one image; give the folder of the whole data set";
  constexpr std::tuple<size_t, std::string_view, std::string_view> kFormats[] = {
      {0, "PK\3\4", "an archive or a workbook; unpack it, or save it as CSV"},
      {257, "ustar", kArchive},
      {0, "\x1F\x8B", kArchive},
      {4, "1AY&SY", kArchive},
      {0, "\xFD\x37zXZ", kArchive},
      {0, "\x28\xB5\x2F\xFD", kArchive},
      {0, "7z\xBC\xAF", kArchive},
      {0, "Rar!\x1A", kArchive},
      {0, "\xD0\xCF\x11\xE0", "a workbook; save it as CSV"},
      {0, "PAR1", "a Parquet table; export its images as files, with a CSV table of their labels"},
      {0, "\x89HDF", "an HDF5 file; export its images as files, or as .npy arrays"},
      {0, "\x93NUMPY", "one array; give the folder that holds it and its labels"}};
  const MappedFile mapped(file);
  for (const auto& [offset, signature, what] : kFormats) {
    if (!mapped.bytes().substr(std::min(offset, mapped.bytes().size())).starts_with(signature)) continue;
    fail(ErrorKind::data, "{} is {}", file.string(), what);
  }
  if (has_image_extension(file.native())) fail(ErrorKind::data, "{} is {}", file.string(), kImage);
  const std::string extension = lowercase(file.extension().native());
  if (extension == ".tar")
    fail(ErrorKind::data, "{} is {}", file.string(), kArchive);  // the oldest kind has no signature
}

Listing list_manifest(const LayoutContext& context, const std::string& name) {
  ListedImages images(context, "a manifest");
  read_manifest(name, {"", Split::none}, images, context);
  return images.finish();
}

Listing list_file(const LayoutContext& context, const std::string& name) {
  refuse_other_formats(context.folder / name);
  std::optional<Listing> listing = list_with_its_splits(context, name);
  return listing ? std::move(*listing) : list_manifest(context, name);
}

Listing list_folder(LayoutContext context) {
  if (!context.request.layout.empty()) return list_folders(context);
  context.names = names_in(context.folder);
  for (const auto read : {list_cifar, list_stl10, list_pacs, list_arrays, list_lists, list_digits}) {
    if (auto listing = read(context)) return std::move(*listing);
  }
  for (const std::string& name : context.names) {
    if (lowercase(name) == "manifest.csv" || lowercase(name) == "manifest.tsv") return list_manifest(context, name);
  }
  std::optional<Listing> listing = list_other_lists(context);
  return listing ? std::move(*listing) : list_folders(context);
}

}  // namespace

Listing list_source(const DataRequest& request, Findings& findings) {
  if (request.source == "demo") return list_demo();
  std::error_code error;
  const fs::file_status status = fs::status(request.source, error);
  if (error) fail(ErrorKind::data, "cannot read --data {}: {}", request.source, error.message());

  const fs::path source = (fs::absolute(request.source) / "").lexically_normal().parent_path();
  if (!request.layout.empty() && !fs::is_directory(status)) {
    fail(ErrorKind::usage, "--layout describes folders, but {} is a file", request.source);
  }
  Listing listing = fs::is_directory(status) ? list_folder({request, findings, source})
                                             : list_file({request, findings, source.parent_path()}, source.filename());
  if (!request.image_root.empty() && listing.lists.empty()) {
    fail(ErrorKind::usage, "--image-root is for lists and manifests, but {} holds {}", request.source, listing.layout);
  }
  spell_numbers_as_run(listing, request);
  return listing;
}

}  // namespace holdfast
