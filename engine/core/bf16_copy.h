// A GPU's convolutions take their filters in bf16. Instead of casting them at every step, a Buffer can keep a copy,
// which the optimiser writes along with the values. Any other write outdates it, and it is then cast afresh just
// before the next step that reads it.
#pragma once

#include "engine/core/device.h"

namespace holdfast {

class Bf16Copy {
 public:
  Bf16Copy(Device& device, const std::byte* values, int64_t count) : device_(device), values_(values), count_(count) {}

  int64_t count() const { return count_; }
  bool is_allocated() const { return memory_ != nullptr; }
  // The first call allocates it.
  std::byte* memory();

  void outdate() { is_current_ = false; }
  // Returns whether that took a launch.
  bool refresh();

 private:
  Device& device_;
  const std::byte* values_;
  int64_t count_;
  std::shared_ptr<std::byte> memory_;
  bool is_current_ = false;
};

}  // namespace holdfast
