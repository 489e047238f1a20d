// Which kernels are small: those whose work takes about as long as a launch or two. Past these sizes the fused kernel,
// with its one block per multiprocessor, would lose to the kernel's own grid or to cuBLAS.
#include "kernels/fusion/fused_ops.h"

#include <algorithm>

#include "kernels/fusion/fusible.h"

namespace holdfast::kernels {
namespace {

constexpr int64_t kMostItems = 1 << 19;  // eight for each thread of a wave
constexpr int64_t kLongestRow = 1024;    // that one warp walks, or that one block sums a product over
constexpr int64_t kMostProducts = 200'000'000;
constexpr int64_t kLongestCopy = 16 << 10, kMostCopied = 2 << 20;  // bytes

template <ItemWise Kernel>
bool is_small(const Kernel& kernel) {
  return kernel.items() <= kMostItems;
}

bool are_small(int64_t rows, int64_t columns) { return columns <= kLongestRow && rows <= kLongestRow; }

bool is_small(const Reduce& kernel) { return are_small(kernel.rows, kernel.columns); }
bool is_small(const CopyRows& kernel) {
  return kernel.count <= kLongestRow && kernel.row_bytes <= kLongestCopy &&
         kernel.count * kernel.row_bytes <= kMostCopied;
}
bool is_small(const RowLoss& loss) { return are_small(loss.rows, loss.columns); }

bool is_small(const Matmul& matmul) {
  return std::max({matmul.m, matmul.n, matmul.k}) <= kLongestRow &&
         int64_t{matmul.m} * matmul.n * matmul.k <= kMostProducts;
}

template <OverPairs Kernel>
bool is_small(const Kernel& loss) {
  return is_small_on_gpu(loss) && small_form_floats(loss) <= kSmallFormSharedFloats;
}

}  // namespace

FusedNeeds fused_needs(const std::type_info& type, const void* kernel) {
  FusedNeeds needs;
  Fusible::visit_at(Fusible::index_of(type), [&]<class Kernel>(std::type_identity<Kernel>) {
    if (is_small(*static_cast<const Kernel*>(kernel)))
      needs = {kFusedBytes<Kernel>, std::derived_from<Kernel, LogitsShape>};
  });
  return needs;
}

}  // namespace holdfast::kernels
