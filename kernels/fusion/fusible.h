// The kernels that fused_ops.cu can run.
#pragma once

#include <typeinfo>

#include "kernels/elementwise/elementwise.h"
#include "kernels/gemm/matmul.h"
#include "kernels/loss/pairs.h"
#include "kernels/loss/rows.h"
#include "kernels/optim/update.h"
#include "kernels/pool/pooling.h"

namespace holdfast::kernels {

template <class... Kernels>
struct KernelList {
  static int index_of(const std::type_info& type) {
    int index = 0;
    return (... || (++index, type == typeid(Kernels))) ? index - 1 : -1;
  }
  // Calls visit(std::type_identity<Kernel>) for the kernel at `index`, if there is one.
  template <class Visit>
  HF_HD static void visit_at(int index, const Visit& visit) {
    int place = 0;
    (..., (place++ == index ? visit(std::type_identity<Kernels>()) : void()));
  }
};

using Fusible = KernelList<Binary, Cast, CopyRows, OneHot, Reduce, Unary, WeightedSum, MeanPool, MeanPoolBackward,
                           Matmul, CrossEntropy, LogitKl, LogitMse, LogitRowNorm, Supcon, Discrepancy>;

// A loss also takes along its pointers into the workspace.
template <class Kernel>
constexpr size_t kFusedBytes = sizeof(Kernel) + (OverPairs<Kernel>                    ? 96
                                                 : std::derived_from<Kernel, RowLoss> ? 16
                                                                                      : 0);

}  // namespace holdfast::kernels
