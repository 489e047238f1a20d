// Values in float64 on the host, and how far a kernel's are from them.
#pragma once

#include "engine/core/buffer.h"

namespace holdfast::reference {

using Values = std::vector<double>;

Buffer upload(Device& device, const Shape& shape, DType dtype, const Values& values);

// The largest difference as a share of the largest wanted value, or of `floor`. Infinite for NaN or another size.
double relative_error(const Values& got, const Values& want, double floor = 1e-6);

}  // namespace holdfast::reference
