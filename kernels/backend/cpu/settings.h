#pragma once

namespace holdfast::kernels {

// `baseline` is whatever the compiler targets by default: SSE2 on x86-64, NEON on Arm.
enum class InstructionSet { baseline, avx2, avx512 };

// The widest that this processor has.
InstructionSet best_instruction_set();

struct CpuSettings {
  int threads = 1;
  InstructionSet instructions = best_instruction_set();
  bool use_onednn = true;  // where the build has it
};

}  // namespace holdfast::kernels
