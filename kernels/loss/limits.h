// What the losses accept. `op` names the caller in the message.
#pragma once

#include "kernels/base/error.h"
#include "kernels/loss/thread_group.h"

namespace holdfast::kernels {

constexpr int kMaxRowLossRows = 1 << 30;

inline LogitsShape checked_logits(const char* op, DType dtype, int64_t rows, int64_t most_rows, int64_t columns) {
  if (rows < 0 || rows > most_rows) fail(ErrorKind::usage, "{} takes 0 to {} rows, not {}", op, most_rows, rows);
  if (columns < 1 || columns > LogitsShape::kMaxColumns) {
    fail(ErrorKind::usage, "{} takes 1 to {} columns, not {}", op, LogitsShape::kMaxColumns, columns);
  }
  return {dtype, static_cast<int>(rows), columns};
}

inline float checked_temperature(const char* op, double temperature) {
  const auto value = static_cast<float>(temperature);
  if (!(value >= 1e-6f && value <= 1e6f)) {
    fail(ErrorKind::usage, "{} takes a temperature from 1e-6 to 1e6, not {}", op, value);
  }
  return value;
}

}  // namespace holdfast::kernels
