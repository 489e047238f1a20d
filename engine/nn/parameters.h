// Named ranges of one flat fp32 buffer, so that an optimiser or an average is one kernel over all of them.
//
// Files hold each tensor as torchvision does. On the device filters are [out, height, width, in], and channels may be
// padded. The padding is zero and gets a zero gradient, so it stays zero and changes no result.
#pragma once

#include "engine/core/step.h"
#include "engine/io/tensor_file.h"

namespace holdfast {

// Throws unless the file has this tensor, in this shape and in floating point.
void require_floats(const TensorFile& file, const std::string& name, const Shape& shape);
// Its values, which must also be finite.
std::vector<float> checked_floats(const TensorFile& file, const std::string& name, const Shape& shape);

// What a tensor is for. Casts and weight decay go by it.
enum class Role {
  filter,     // of a convolution or a matrix product in the backbone
  norm,       // a normalisation's weight or bias
  bias,       // and anything else of the backbone's that should not decay
  statistic,  // which no gradient moves
  head,
  head_bias,
};
constexpr bool is_of_head(Role role) { return role == Role::head || role == Role::head_bias; }

class Parameters {
 public:
  struct Slot {
    int64_t offset = 0;
    Shape shape;  // on the device

    Tensor in(const Tensor& flat) const { return flat.part(offset, shape); }
  };
  struct Entry {
    std::string name;
    Shape saved_shape;
    Slot slot;
    Role role;

    // Between a host copy of a flat buffer and the file's layout. place() may be given only the first rows.
    HostTensor take(std::span<const float> flat) const;
    void place(std::span<const float> values, std::span<float> flat) const;
  };

  // All add() calls come before allocate().
  Slot add(std::string name, const Shape& saved_shape, const Shape& device_shape, Role role);
  void allocate(Device& device);

  int64_t size() const { return size_; }  // with padding
  int64_t count() const;                  // without
  std::span<const Entry> entries() const { return entries_; }
  // From the first tensor of this role to the last.
  Range range_of(Role role) const;
  Tensor flat(Step& step) const { return step.tensor(buffer_); }
  Buffer& buffer() { return buffer_; }
  void copy_from(const Parameters& other) { buffer_.copy_from(other.buffer_); }

  // Takes each tensor from `file`, or from initial(entry) where that gives values and the file has none.
  void load(const TensorFile& file, const std::function<std::vector<float>(const Entry&)>& initial);
  void save(TensorFile& file) const;

 private:
  std::vector<Entry> entries_;
  int64_t size_ = 0;
  Buffer buffer_;
};

}  // namespace holdfast
