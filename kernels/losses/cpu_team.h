// The team of team.h on the CPU: one thread, a vector at a time.
#pragma once

#include "kernels/losses/team.h"

namespace holdfast::kernels {

// The whole vector combined into one value, in a fixed order.
template <class V, class Combine>
float reduce_lanes(V values, const Combine& combine) {
  constexpr size_t kHalf = sizeof(V) / sizeof(float) / 2;
  if constexpr (kHalf == 1) {
    return combine(values[0], values[1]);
  } else {
    return [&]<size_t... kLane>(std::index_sequence<kLane...>) {
      return reduce_lanes(combine(__builtin_shufflevector(values, values, kLane...),
                                  __builtin_shufflevector(values, values, (kHalf + kLane)...)),
                          combine);
    }
    (std::make_index_sequence<kHalf>());
  }
}

template <class V>
float sum_of_lanes(V values) {
  return reduce_lanes(values, [](auto a, auto b) { return a + b; });
}

// A row's ragged end, to and from a whole vector in memory. Out of line, since every pass over a row has one.
[[gnu::noinline]] inline void read_ragged(Row row, Range columns, float* to) {
  for (int64_t c = columns.begin; c < columns.end; ++c) *to++ = load_float(row.values, row.dtype, c);
}
[[gnu::noinline]] inline void write_ragged(OutputRow row, Range columns, const float* from) {
  for (int64_t c = columns.begin; c < columns.end; ++c) store_float(row.values, row.dtype, c, *from++);
}

template <class S>
class VectorTeam {
 public:
  using V = typename S::Floats;

  explicit VectorTeam(int64_t columns) : ragged_{columns / S::kLanes * S::kLanes, columns} {}

  bool leads() const { return true; }

  template <class F, class... Sources>
  float sum(const F& f, Sources... sources) const {
    V total{};
    for (int64_t c = 0; c < ragged_.begin; c += S::kLanes) total += f(load(sources, c)...);
    if (!ragged_.empty()) total += only_ragged(f(load_ragged(sources)...), V{});
    return sum_of_lanes(total);
  }

  float max(Row row) const {
    V most = V{} - INFINITY;
    for (int64_t c = 0; c < ragged_.begin; c += S::kLanes) most = larger_of(most, load(row, c));
    if (!ragged_.empty()) most = larger_of(most, only_ragged(load_ragged(row), most));
    return reduce_lanes(most, [](auto a, auto b) { return larger_of(a, b); });
  }

  template <class F, class... Sources>
  float write_and_sum(OutputRow out, const F& f, Sources... sources) const {
    V total{};
    for (int64_t c = 0; c < ragged_.begin; c += S::kLanes) {
      const auto result = f(load(sources, c)...);
      out.dtype == DType::bf16 ? S::store(static_cast<Bf16*>(out.values) + c, result.value)
                               : S::store(static_cast<float*>(out.values) + c, result.value);
      total += result.term;
    }
    if (!ragged_.empty()) {
      const auto result = f(load_ragged(sources)...);
      float values[S::kLanes];
      S::store(values, result.value);
      write_ragged(out, ragged_, values);
      total += only_ragged(result.term, V{});
    }
    return sum_of_lanes(total);
  }

 private:
  static V lane_numbers() {
    static constexpr float kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return S::load(kNumbers);
  }
  static V load(ColumnNumbers /*source*/, int64_t c) { return lane_numbers() + static_cast<float>(c); }
  static V load(Row row, int64_t c) {
    return row.dtype == DType::bf16 ? S::load(static_cast<const Bf16*>(row.values) + c)
                                    : S::load(static_cast<const float*>(row.values) + c);
  }
  V load_ragged(ColumnNumbers source) const { return load(source, ragged_.begin); }
  V load_ragged(Row row) const {
    float values[S::kLanes] = {};
    read_ragged(row, ragged_, values);
    return S::load(values);
  }
  V only_ragged(V values, V otherwise) const {
    return if_less(lane_numbers(), static_cast<float>(ragged_.size()), values, otherwise);
  }

  Range ragged_;
};

}  // namespace holdfast::kernels
