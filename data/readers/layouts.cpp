#include "data/readers/layouts.h"

#include "data/datasets/benchmarks.h"
#include "data/readers/files.h"
#include "data/readers/folder_tree.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

Listing list_manifest_file(const LayoutContext& context, const std::string& name) {
  return list_manifest(context, name, read_limited_file(context.folder / name));
}

// A list stands for its domain, with the lists of its other splits. Any other file is a manifest.
Listing list_file(LayoutContext context, const std::string& name) {
  const auto list = parse_list_name(name);
  if (!list) return list_manifest_file(context, name);
  context.names = names_in(context.folder);
  std::erase_if(context.names, [&](const std::string& other) {
    const auto parsed = parse_list_name(other);
    return !parsed || parsed->domain != list->domain;
  });
  return list_lists(context).value_or(Listing());
}

Listing list_folder(LayoutContext context) {
  if (context.request.layout.empty()) {
    context.names = names_in(context.folder);
    for (const auto read : {list_cifar, list_stl10, list_pacs, list_arrays, list_lists, list_digits}) {
      if (auto listing = read(context)) return std::move(*listing);
    }
    for (const std::string& name : context.names) {
      const std::string lower = lowercase(name);
      if (lower == "manifest.csv" || lower == "manifest.tsv") return list_manifest_file(context, name);
      if (lower.ends_with(".csv") || lower.ends_with(".tsv")) {
        context.findings.notice("{} is not used; if it is the manifest, give it as --data",
                                (context.folder / name).string());
      }
    }
  }
  return list_folders(context);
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
  return listing;
}

}  // namespace holdfast
