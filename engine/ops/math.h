// Unfused ops on fp32 tensors, each with its gradient. With these a new loss or head needs no new kernel.
// Slicing, reshaping and detach() are views; see Tensor.
#pragma once

#include "engine/core/step.h"

namespace holdfast {

Tensor full(Step& step, const Shape& shape, float value);
// Between fp32 and bf16.
Tensor cast(const Tensor& x, DType dtype);
// Writes x into a buffer's tensor or a step's output. No gradient flows.
void assign(const Tensor& destination, const Tensor& x);
// Along the first axis. Free if the parts already lie side by side.
Tensor concat(std::span<const Tensor> parts);
inline Tensor concat(std::initializer_list<Tensor> parts) { return concat(std::span(parts.begin(), parts.size())); }

// Element by element. The shapes are equal, or one is a scalar, or a matrix meets a row [c] or a column [r, 1].
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
// The number is a constant of the Program: one that changes belongs in Step::scalar.
Tensor operator*(double scale, const Tensor& x);
Tensor operator+(const Tensor& x, double shift);

Tensor is_positive(const Tensor& x);  // 1 or 0, as a constant
Tensor relu(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);

Tensor sum(const Tensor& x);
Tensor mean(const Tensor& x);
Tensor sum_each_row(const Tensor& x);     // [r, c] to [r, 1]
Tensor sum_each_column(const Tensor& x);  // [r, c] to [c]
Tensor log_softmax(const Tensor& x);      // of each row
Tensor softmax(const Tensor& x);

struct Transpose {
  bool a = false, b = false;
};
Tensor matmul(const Tensor& a, const Tensor& b, Transpose transpose = {});
// x[r, in] weight[out, in]^T + bias[out].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias);

// Indices are int32.
Tensor one_hot(const Tensor& indices, int64_t columns);
// x[i, indices[i]], as [r, 1].
Tensor pick(const Tensor& x, const Tensor& indices);
// x[rows[i]], of any dtype. Its gradient is dense in x's rows, so it suits batches, not data sets.
Tensor take_rows(const Tensor& x, const Tensor& rows);
// destination[to_rows[i]] = x[from_rows[i]], skipping -1 in to_rows. An absent from_rows means i. No gradient flows.
void put_rows(const Tensor& destination, const Tensor& to_rows, const Tensor& x, const Tensor& from_rows = {});

}  // namespace holdfast
