// A product of two bf16 tensors, on a card whose tensor cores take only fp16 (sm_75).
//
// fp16 has three more bits than bf16, and far less range. So each factor is scaled by the power of two that brings its
// largest value just under sqrt(2^15 / terms). No sum of that many products can then overflow, whatever the data, and a
// value is exact unless it is tiny beside the largest. The scales are found afresh in each call: there is no loss scale
// to tune or to save, and no step is ever skipped.
#pragma once

#include "kernels/backend/cuda/cuda.h"
#include "kernels/base/dtype.h"

namespace holdfast::kernels {

struct Bf16Product {
  int64_t counts[2], result_count;
  int64_t terms;  // products in each element of the result
  DType result_dtype;
  bool accumulates;
  const void* factors[2];
  void* result;

  size_t workspace_bytes() const;
};

// multiply(first, second, result) queues the product itself, of fp16 tensors that are laid out as the given ones.
void run_through_fp16(Cuda& cuda, const Bf16Product& product, std::byte* workspace,
                      const std::function<void(void* first, void* second, void* result)>& multiply);

}  // namespace holdfast::kernels
