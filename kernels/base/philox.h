// Philox4x32-10 (Salmon et al., 2011): random bits as a pure function of a key and a counter.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/base/portable.h"

namespace holdfast {

struct PhiloxWords {
  uint32_t word[4];
};

HF_HD PhiloxWords philox(uint64_t key, PhiloxWords counter) {
  auto key_low = static_cast<uint32_t>(key), key_high = static_cast<uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t a = uint64_t{0xD2511F53} * counter.word[0], b = uint64_t{0xCD9E8D57} * counter.word[2];
    counter = {{static_cast<uint32_t>(b >> 32) ^ counter.word[1] ^ key_low, static_cast<uint32_t>(b),
                static_cast<uint32_t>(a >> 32) ^ counter.word[3] ^ key_high, static_cast<uint32_t>(a)}};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return counter;
}

// Uniform in [0, 1).
HF_HD float unit_float(uint32_t bits) { return static_cast<float>(bits >> 8) * 0x1p-24f; }

struct NormalPair {
  float first, second;
};

// Two independent standard normal values (Box and Muller).
HF_HD NormalPair normal_pair(uint32_t radius_bits, uint32_t angle_bits) {
  const float radius = sqrtf(-2 * logf(1 - unit_float(radius_bits))), angle = 6.2831853f * unit_float(angle_bits);
  return {radius * cosf(angle), radius * sinf(angle)};
}

}  // namespace holdfast
