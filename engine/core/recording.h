// A step's list of ops, as data. It is its own key: two steps with equal recordings share one Program, so a method
// cannot forget to declare a branch.
#pragma once

#include <vector>

#include "engine/core/kernel_type.h"
#include "kernels/base/portable.h"

namespace holdfast {

struct Recording {
  struct Block {
    enum class Kind : uint8_t {
      temporary,  // in the arena, from its first use to its last
      buffer,     // at `address`
      feed,       // at `offset` in what the host uploads before the step
      output,     // at `offset` in what the host gets back after it
    };
    Kind kind;
    size_t bytes, offset;
    std::byte* address;
    bool operator==(const Block&) const = default;
  };

  // A pointer field of a kernel, to be filled in once memory is planned, as a linker would.
  struct Operand {
    size_t field;  // where it is in `kernels`
    Range bytes;   // of the block; it points at the first
    int32_t block;
    bool written;
    bool operator==(const Operand&) const = default;
  };

  struct Op {
    const KernelType* type;
    size_t kernel;  // where its struct is in `kernels`
    Range operands;
    bool operator==(const Op&) const = default;
  };

  std::vector<Block> blocks;
  std::vector<Operand> operands;
  std::vector<Op> ops;
  std::vector<std::byte> kernels;

  void clear() {
    blocks.clear();
    operands.clear();
    ops.clear();
    kernels.clear();
  }
  bool has_structure_of(const Recording& other) const {
    return ops == other.ops && blocks == other.blocks && operands == other.operands;
  }
  // Given the same structure: the first op whose sizes or constants are not the other's, or null.
  const Op* first_difference(const Recording& other) const {
    for (const Op& op : ops) {
      if (!op.type->equal(&kernels[op.kernel], &other.kernels[op.kernel])) return &op;
    }
    return nullptr;
  }
};

}  // namespace holdfast
