#include "kernels/backend/cpu/cpu.h"

#include "kernels/backend/host/threads.h"
#include "kernels/base/format.h"
#include "kernels/conv/onednn.h"

namespace holdfast::kernels {

InstructionSet best_instruction_set() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return InstructionSet::avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return InstructionSet::avx2;
#endif
  return InstructionSet::baseline;
}

Cpu::Cpu(const CpuSettings& settings) : settings_(settings), onednn_(settings.use_onednn ? open_onednn() : nullptr) {
  settings_.threads = permitted_threads(settings.threads);
}

bool Cpu::has_bf16() const { return onednn_ && onednn_->has_bf16(); }

std::string Cpu::description() const {
  constexpr const char* kNames[] = {"128-bit vectors", "AVX2", "AVX-512"};
  return fmt::format("{} thread{}, {}{}, {}", threads(), threads() == 1 ? "" : "s",
                     kNames[static_cast<int>(instructions())], has_bf16() ? " with bf16" : "",
                     onednn_ ? "oneDNN " + onednn_->version() : "no oneDNN");
}

}  // namespace holdfast::kernels
