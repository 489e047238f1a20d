// Eight neighbouring values, moved with 16-byte accesses. Channel counts are padded to a multiple of
// eight, so kernels that work in packs have no ragged end.
#pragma once

#ifdef __CUDACC__
#include <cuda_bf16.h>
#endif

#include "kernels/base/dtype.h"

namespace holdfast::kernels {

constexpr int kPack = 8;

// A loop over the lanes of a pack, unrolled so that the pack stays in registers.
#define HF_LANES(lane) HF_UNROLL for (int lane = 0; lane < kPack; ++lane)

struct alignas(16) [[gnu::may_alias]] Pack {
  float lanes[kPack];

  HF_HD float& operator[](int lane) { return lanes[lane]; }
  HF_HD float operator[](int lane) const { return lanes[lane]; }
};

struct alignas(16) [[gnu::may_alias]] Bf16Pack {
  uint32_t pairs[kPack / 2];

  HF_HD float operator[](int lane) const {
    return reinterpret<float>(lane % 2 == 0 ? pairs[lane / 2] << 16 : pairs[lane / 2] & 0xFFFF0000);
  }
};

HF_HD Pack load_pack(const float* values) { return *reinterpret_cast<const Pack*>(values); }
HF_HD Bf16Pack load_pack(const Bf16* values) { return *reinterpret_cast<const Bf16Pack*>(values); }

// A pack as it lies in an array of T.
template <class T>
using PackOf = std::conditional_t<std::is_same_v<T, Bf16>, Bf16Pack, Pack>;

template <class T>
HF_HD PackOf<T> round_to(const Pack& pack) {
  if constexpr (std::is_same_v<T, Bf16>) {
    Bf16Pack narrow;
    HF_UNROLL for (int pair = 0; pair < kPack / 2; ++pair) {
#ifdef __CUDA_ARCH__
      narrow.pairs[pair] =
          reinterpret<uint32_t>(__nv_bfloat162_raw(__floats2bfloat162_rn(pack[2 * pair], pack[2 * pair + 1])));
#else
      narrow.pairs[pair] = Bf16(pack[2 * pair]).bits | uint32_t{Bf16(pack[2 * pair + 1]).bits} << 16;
#endif
    }
    return narrow;
  } else {
    return pack;
  }
}

template <class T>
HF_HD void store_pack(T* values, const PackOf<T>& pack) {
#ifdef __CUDA_ARCH__
  // In a loop, nvcc may split an assignment into 4-byte stores, even that of a uint4.
  if (__isGlobal(values)) {
    struct Pieces {
      uint4 of[sizeof pack / sizeof(uint4)];
    };
    size_t address = __cvta_generic_to_global(values);
    HF_UNROLL for (const uint4 piece : reinterpret<Pieces>(pack).of) {
      asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
                   :
                   : "l"(address), "r"(piece.x), "r"(piece.y), "r"(piece.z), "r"(piece.w)
                   : "memory");
      address += sizeof piece;
    }
    return;
  }
#endif
  *reinterpret_cast<PackOf<T>*>(values) = pack;
}

HF_HD void store_pack(Bf16* values, const Pack& pack) { store_pack(values, round_to<Bf16>(pack)); }

HF_HD Pack load_pack(const void* values, DType dtype, int64_t index) {
  if (dtype == DType::f32) return load_pack(static_cast<const float*>(values) + index);
  const Bf16Pack narrow = load_pack(static_cast<const Bf16*>(values) + index);
  Pack pack;
  HF_LANES(lane) pack[lane] = narrow[lane];
  return pack;
}

HF_HD void store_pack(void* values, DType dtype, int64_t index, const Pack& pack) {
  if (dtype == DType::f32) return store_pack(static_cast<float*>(values) + index, pack);
  store_pack(static_cast<Bf16*>(values) + index, pack);
}

}  // namespace holdfast::kernels
