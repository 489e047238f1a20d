#include <algorithm>
#include <bit>

#include "kernels/backend/cuda/tensor_cores.cuh"
#include "kernels/backend/cuda/through_fp16.h"
#include "kernels/base/workspace_allocator.h"
#include "kernels/optim/update.h"

namespace holdfast::kernels {
namespace {

constexpr int kThreads = 256, kMostBlocks = kThreads;  // so that a block can take in all the blocks' maxima at once
constexpr int kRoomBits = 15;                          // fp16 ends just under 2^16

// One call's tensors in fp16, whose packs move as those of bf16 do.
class Fp16Copies {
 public:
  Fp16Copies(WorkspaceAllocator& allocator, const Bf16Product& product)
      : first_{product.factors[0], product.counts[0], halves(allocator, product.counts[0]),
               allocator.floats(kMostBlocks)},
        second_{product.factors[1], product.counts[1], halves(allocator, product.counts[1]),
                allocator.floats(kMostBlocks)},
        product_(halves(allocator, product.result_count)),
        result_(product.result),
        result_count_(product.result_count),
        factor_bits_((kRoomBits - static_cast<int>(std::bit_width<uint64_t>(product.terms - 1))) >> 1),
        result_dtype_(product.result_dtype),
        accumulates_(product.accumulates) {}

  unsigned blocks() const {
    const int64_t most = std::max({first_.count, second_.count, result_count_});
    return std::clamp<int64_t>(ceil_div(most, kThreads * kPack), 1, kMostBlocks);
  }
  void multiply_with(const std::function<void(void*, void*, void*)>& multiply) const {
    multiply(first_.halves, second_.halves, product_);
  }

  __device__ void find_largest() const {
    const Factor factor = own_factor();
    float largest = 0;
    for_packs(factor.count, [&](int64_t item) {
      const Pack values = FlatPack(item, factor.count).load(factor.values, DType::bf16);
      HF_LANES(lane) largest = fmaxf(largest, fabsf(values[lane]));
    });
    largest = Block<kThreads>().max(largest);
    if (threadIdx.x == 0) factor.largest[blockIdx.x] = largest;
  }

  __device__ void scale_factor() const {
    const Factor factor = own_factor();
    const int shift = shift_of(factor);
    for_packs(factor.count, [&](int64_t item) {
      const Pack values = FlatPack(item, factor.count).load(factor.values, DType::bf16);
      Bf16Pack scaled;
      HF_UNROLL for (int pair = 0; pair < kPack / 2; ++pair) {
        scaled.pairs[pair] = to_halves(ldexpf(values[2 * pair], shift), ldexpf(values[2 * pair + 1], shift));
      }
      store_pack(factor.halves + item * kPack, scaled);
    });
  }

  __device__ void unscale_result() const {
    const int shift = -shift_of(first_) - shift_of(second_);
    for_packs(result_count_, [&](int64_t item) {
      const FlatPack at(item, result_count_);
      const Bf16Pack scaled = load_pack(product_ + item * kPack);
      Pack sum = accumulates_ ? at.load(result_, result_dtype_) : Pack{};
      HF_LANES(lane) sum[lane] += ldexpf(half_of(scaled.pairs[lane / 2], lane % 2), shift);
      at.store(result_, sum, result_dtype_);
    });
  }

 private:
  struct Factor {
    const void* values;
    int64_t count;
    Bf16* halves;
    float* largest;  // that each block has found
  };

  static Bf16* halves(WorkspaceAllocator& allocator, int64_t count) {
    return reinterpret_cast<Bf16*>(allocator.floats(round_up(count, kPack) / 2));
  }

  // Field by field, so that nvcc still knows the pointers to be global.
  __device__ Factor own_factor() const {
    const auto own = [](auto first, auto second) { return blockIdx.y == 0 ? first : second; };
    return {own(first_.values, second_.values), own(first_.count, second_.count), own(first_.halves, second_.halves),
            own(first_.largest, second_.largest)};
  }

  template <class Body>
  __device__ static void for_packs(int64_t count, const Body& body) {
    for (int64_t item = blockIdx.x * kThreads + threadIdx.x; item * kPack < count; item += gridDim.x * kThreads)
      body(item);
  }

  // Times 2^shift, all the factor's values are under 2^factor_bits_. Infinities and NaN stay what they are.
  __device__ int shift_of(const Factor& factor) const {
    const float largest = Block<kThreads>().max(threadIdx.x < gridDim.x ? factor.largest[threadIdx.x] : 0);
    const int bits_of_largest = static_cast<int>(reinterpret<uint32_t>(largest) >> 23) - 126;
    return factor_bits_ - bits_of_largest;
  }

  Factor first_, second_;
  Bf16* product_;
  void* result_;
  int64_t result_count_;
  int factor_bits_;
  DType result_dtype_;
  bool accumulates_;
};

__global__ void __launch_bounds__(kThreads) find_largest(Fp16Copies copies) { copies.find_largest(); }
__global__ void __launch_bounds__(kThreads) scale_to_fp16(Fp16Copies copies) { copies.scale_factor(); }
__global__ void __launch_bounds__(kThreads) unscale_from_fp16(Fp16Copies copies) { copies.unscale_result(); }

}  // namespace

size_t Bf16Product::workspace_bytes() const { return workspace_bytes_of<Fp16Copies>(*this); }

void run_through_fp16(Cuda& cuda, const Bf16Product& product, std::byte* workspace,
                      const std::function<void(void*, void*, void*)>& multiply) {
  WorkspaceAllocator allocator(workspace);
  const Fp16Copies copies(allocator, product);
  const dim3 both_factors(copies.blocks(), 2);
  launch(cuda, find_largest, both_factors, kThreads, copies);
  launch(cuda, scale_to_fp16, both_factors, kThreads, copies);
  copies.multiply_with(multiply);
  launch(cuda, unscale_from_fp16, copies.blocks(), kThreads, copies);
}

}  // namespace holdfast::kernels
