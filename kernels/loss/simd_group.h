// The group of group.h on the CPU: one thread, a vector at a time.
#pragma once

#include <algorithm>

#include "kernels/loss/thread_group.h"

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

// A row shorter than a vector, to and from a whole one in memory. Out of line, since every pass has this case.
[[gnu::noinline]] inline void read_short_row(Row row, int64_t columns, float* to) {
  for (int64_t c = 0; c < columns; ++c) to[c] = load_float(row.values, row.dtype, c);
}
[[gnu::noinline]] inline void write_short_row(OutputRow row, int64_t columns, const float* from) {
  for (int64_t c = 0; c < columns; ++c) store_float(row.values, row.dtype, c, from[c]);
}

// What cache() stored: the whole vectors, then the tail.
struct CachedRow {
  const float* vectors;
};

// A row is whole vectors and perhaps a tail: one more vector that ends where the row does, and so overlaps the last.
template <class S>
class SimdGroup {
 public:
  using V = typename S::Floats;

  // `slots` is only for cache(): two rows, each padded to whole vectors.
  explicit SimdGroup(int64_t columns, float* slots = nullptr)
      : columns_(columns),
        whole_(columns / S::kLanes * S::kLanes),
        tail_(std::max<int64_t>(columns - S::kLanes, 0)),
        slots_(slots) {}

  bool leads() const { return true; }

  template <class F, class... Sources>
  float sum(const F& f, Sources... sources) const {
    V total = has_tail() ? only_new(f(load_tail(sources)...), V{}) : V{};
    for (int64_t c = 0; c < whole_; c += S::kLanes) total += f(load(sources, c)...);
    return sum_of_lanes(total);
  }

  float max(Row row) const {
    V most = V{} - INFINITY;
    if (has_tail()) most = only_new(load_tail(row), most);
    int64_t c = 0;
    const auto of_two = [&](int64_t at) { return larger_of(load(row, at), load(row, at + S::kLanes)); };
    for (; c + 4 * S::kLanes <= whole_; c += 4 * S::kLanes) {  // a tree, since each comparison waits for the last
      most = larger_of(most, larger_of(of_two(c), of_two(c + 2 * S::kLanes)));
    }
    for (; c < whole_; c += S::kLanes) most = larger_of(most, load(row, c));
    return reduce_lanes(most, [](auto a, auto b) { return larger_of(a, b); });
  }

  // This is the pass that memory would sit out, so it also fetches the row that follows.
  template <class F>
  Cached<CachedRow> cache(int slot, const F& f, Row row) const {
    float* kept = slots_ + slot * round_up(columns_, S::kLanes);
    const auto cache_vector = [&](int64_t c, V values) {
      __builtin_prefetch(static_cast<const char*>(row.values) + (columns_ + c) * size_of(row.dtype));
      S::store(kept + c, values);
      return values;
    };
    V total = has_tail() ? only_new(cache_vector(whole_, f(load_tail(row))), V{}) : V{};
    for (int64_t c = 0; c < whole_; c += S::kLanes) total += cache_vector(c, f(load(row, c)));
    return {{kept}, sum_of_lanes(total)};
  }

  // The tail is read first and written last, so `out` may be one of the sources.
  template <class F, class... Sources>
  float write_and_sum(OutputRow out, const F& f, Sources... sources) const {
    const Written<V> tail = has_tail() ? f(load_tail(sources)...) : written(V{});
    V total = only_new(tail.term, V{});
    for (int64_t c = 0; c < whole_; c += S::kLanes) {
      const Written<V> result = f(load(sources, c)...);
      store(out, c, result.value);
      total += result.term;
    }
    if (whole_ == 0) {
      float values[S::kLanes];
      S::store(values, tail.value);
      write_short_row(out, columns_, values);
    } else if (has_tail()) {
      store(out, tail_, tail.value);
    }
    return sum_of_lanes(total);
  }

 private:
  static V load(ColumnNumbers /*source*/, int64_t c) {
    static constexpr float kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return S::load(kLaneNumbers) + static_cast<float>(c);
  }
  static V load(CachedRow row, int64_t c) { return S::load(row.vectors + c); }
  static V load(Row row, int64_t c) {
    return row.dtype == DType::bf16 ? S::load(static_cast<const Bf16*>(row.values) + c)
                                    : S::load(static_cast<const float*>(row.values) + c);
  }
  static void store(OutputRow row, int64_t c, V values) {
    row.dtype == DType::bf16 ? S::store(static_cast<Bf16*>(row.values) + c, values)
                             : S::store(static_cast<float*>(row.values) + c, values);
  }

  bool has_tail() const { return whole_ < columns_; }
  V load_tail(ColumnNumbers source) const { return load(source, tail_); }
  V load_tail(CachedRow row) const { return load(row, whole_); }
  V load_tail(Row row) const {
    if (whole_ > 0) return load(row, tail_);
    float values[S::kLanes] = {};
    read_short_row(row, columns_, values);
    return S::load(values);
  }
  // The tail's lanes that lie in the row, and that no whole vector covers.
  V only_new(V values, V otherwise) const {
    const V column = load_tail(ColumnNumbers{});
    return if_less(column, static_cast<float>(whole_), otherwise,
                   if_less(column, static_cast<float>(columns_), values, otherwise));
  }

  int64_t columns_, whole_, tail_;
  float* slots_;
};

}  // namespace holdfast::kernels
