// Reverse-mode differentiation of the step being described. A backward pass only appends more ops to that step.
//
// Gradients are kept per block of memory, as a list of contributions to ranges of it. So views need no tape, backward
// kernels write straight into their range of a flat gradient, and nothing is summed or scaled until someone reads it.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/core/tensor.h"

namespace holdfast {

// A weighted sum of named scalars. The weights stay on the host, so they cost no op.
class Loss {
 public:
  struct Term {
    std::string_view name;
    float weight;
    Tensor value;
  };

  Loss() = default;
  Loss(const Tensor& value) { add("loss", 1, value); }  // NOLINT(google-explicit-constructor)

  // Terms may share a name, and are then reported as one.
  Loss& add(std::string_view name, double weight, const Tensor& value);
  std::span<const Term> terms() const { return {terms_.data(), count_}; }

 private:
  std::array<Term, 16> terms_;
  size_t count_ = 0;
};

// The gradient of some parameters, in the pieces that the backward kernels wrote: those of convolutions may be bf16.
// Parameters that no piece covers had no part in the loss.
struct Gradient {
  struct Piece {
    int64_t at;  // within `parameters`
    Tensor values;
  };

  Tensor parameters;
  std::array<Piece, 4> storage;
  size_t count = 0;

  static Gradient whole(const Tensor& parameters, const Tensor& values) {
    return {parameters, {{{0, values.reshape({parameters.size()})}}}, 1};
  }
  std::span<const Piece> pieces() const { return {storage.data(), count}; }
  // As one fp32 tensor of the parameters' shape.
  Tensor dense() const;
};

// The tape, and what a backward closure works with.
class Tape {
 public:
  explicit Tape(Step& step) : step_(step) {}

  // Runs the tape backwards, as far as `parameters` need. Whatever else the loss depends on is frozen.
  void backward(const Loss& loss, std::span<const Tensor> parameters);
  // After backward(), for each of its parameters.
  Gradient of(const Tensor& parameters);

  bool wants(const Tensor& x) const;
  // dL/dy, in y's shape and dtype.
  Tensor total(const Tensor& y);
  // The same as two tensors, for kernels that can add them on the way. The second may be absent.
  std::array<Tensor, 2> total_in_two(const Tensor& y);
  // dL/dy if the host knows it, as it does for a term of the Loss.
  std::optional<float> constant(const Tensor& y);

  // dL/dx += weight x gradient.
  void add(const Tensor& x, const Tensor& gradient, float weight = 1);
  // dL/dx += weight x dL/dy, with no op. Their dtypes may differ.
  void forward(const Tensor& y, const Tensor& x, float weight = 1);
  // Where a kernel should write its contribution to dL/dx.
  Tensor slot(const Tensor& x);
  // The slot that holds all of dL/dx so far, if a kernel may add to it in place; else absent.
  Tensor filled_slot(const Tensor& x);

 private:
  friend class Step;

  struct Entry {
    Tensor output;
    Range inputs;
    size_t closure;
    void (*call)(const void* closure, Tape&);
    bool wanted = false;
  };
  struct Contribution {
    Range elements;  // of the block
    Tensor values;   // flat; absent for a term of the Loss, whose gradient is its weight
    float weight;
    int32_t next = -1;
  };
  struct BlockState {
    bool wanted = false;
    int32_t newest = -1;  // of its contributions
    Tensor home;          // laid out like the block, for slots
  };

  template <class Backward>
  void record(const Tensor& output, std::initializer_list<Tensor> inputs, const Backward& backward) {
    static_assert(std::is_trivially_copyable_v<Backward> && alignof(Backward) <= alignof(void*),
                  "a backward closure captures tensors and numbers, by value");
    record(output, inputs, &backward, sizeof backward,
           [](const void* closure, Tape& tape) { (*static_cast<const Backward*>(closure))(tape); });
  }
  void record(const Tensor& output, std::initializer_list<Tensor> inputs, const void* closure, size_t bytes,
              void (*call)(const void*, Tape&));
  void clear_tape();
  void contribute(const Tensor& x, const Tensor& values, float weight);
  // Those that touch y, cut to it, counted from its start, in order, and with neighbours joined.
  std::span<const Contribution> contributions_to(const Tensor& y);
  bool is_all_of(const Contribution& contribution, const Tensor& y) const;
  int64_t block_elements(const Tensor& x) const;

  Step& step_;
  std::vector<Entry> entries_;
  std::vector<Tensor> inputs_, parameters_;
  std::vector<std::byte> closures_;
  bool in_backward_ = false;
  std::vector<BlockState> blocks_;
  std::vector<Contribution> contributions_, gathered_;
};

// dloss/dparameters. Pass a view to freeze the rest: nothing is computed for what it does not need.
Gradient gradient(const Loss& loss, const Tensor& parameters);

}  // namespace holdfast
