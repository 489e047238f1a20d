// What CPU kernels run in: an instruction set, OpenMP's threads (which oneDNN shares) and the current op's workspace.
#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "kernels/backend/cpu/simd.h"
#include "kernels/base/workspace_allocator.h"

namespace holdfast::kernels {

class OneDnn;

class Cpu {
 public:
  explicit Cpu(const CpuSettings& settings);

  int threads() const { return settings_.threads; }
  InstructionSet instructions() const { return settings_.instructions; }
  // Channel counts must be a multiple of this.
  int channel_multiple() const { return instructions() == InstructionSet::avx512 ? 16 : 8; }
  // Whether bf16 convolutions run on instructions made for them.
  bool has_bf16() const;
  std::string description() const;
  OneDnn* onednn() const { return onednn_.get(); }  // null if not built in, or switched off

  // How many threads `work` elements keep busy for longer than it takes to wake them.
  int threads_for(int64_t work) const { return static_cast<int>(std::clamp<int64_t>(work / 8192, 1, threads())); }

  // body(part) for each part below `parts`, a thread for each.
  template <class Body>
  void for_parts(int parts, const Body& body) const {
    if (parts == 1) return body(0);
#pragma omp parallel for schedule(static) num_threads(threads())
    for (int part = 0; part < parts; ++part) body(part);
  }

  // The same, as body(simd, part).
  template <class Body>
  void in_parallel(int parts, const Body& body) const {
    for_parts(parts, [&](int part) { with_simd(instructions(), [&](auto simd) { body(simd, part); }); });
  }

  // body(simd, range) for ranges that together cover `items` items of `item_size` elements each.
  template <class Body>
  void for_ranges(int64_t items, int64_t item_size, const Body& body) const {
    const int parts = threads_for(items * item_size);
    in_parallel(parts, [&](auto simd, int part) { body(simd, Range{0, items}.part(part, parts)); });
  }

  std::byte* workspace = nullptr;

 private:
  CpuSettings settings_;
  std::shared_ptr<OneDnn> onednn_;
};

}  // namespace holdfast::kernels
