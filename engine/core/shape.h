#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace holdfast {

// Up to four extents, outermost first. Images are [rows, height, width, channels]; a scalar has no extents.
class Shape {
 public:
  static constexpr int kMaxRank = 4;

  Shape() = default;
  Shape(std::initializer_list<int64_t> extents);

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return extents_[axis]; }
  std::span<const int64_t> extents() const { return {extents_, static_cast<size_t>(rank_)}; }
  int64_t rows() const { return extents_[0]; }
  int64_t row_size() const { return extents_[1] * extents_[2] * extents_[3]; }
  int64_t size() const { return rows() * row_size(); }
  Shape with_rows(int64_t rows) const {
    Shape shape = *this;
    shape.extents_[0] = rows;
    shape.rank_ = std::max(rank_, 1);
    return shape;
  }
  std::string to_string() const;  // "[32, 20]"
  bool operator==(const Shape&) const = default;

 private:
  int64_t extents_[kMaxRank] = {1, 1, 1, 1};
  int rank_ = 0;
};

}  // namespace holdfast
