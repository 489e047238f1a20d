#include "data/layouts/layouts.h"

#include "kernels/common/error.h"

namespace holdfast {

Listing list_source(const DataRequest& request, Findings& findings) {
  if (request.source == "demo") return list_demo();
  std::error_code error;
  if (!std::filesystem::is_directory(request.source, error)) {
    fail(ErrorKind::data, "cannot read --data {}: {}", request.source, error ? error.message() : "not a folder");
  }
  const LayoutContext context{request, findings,
                              (std::filesystem::absolute(request.source) / "").lexically_normal().parent_path()};
  if (auto listing = list_cifar(context)) return std::move(*listing);
  return list_folders(context);
}

}  // namespace holdfast
