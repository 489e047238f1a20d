// A user's own kernel, run in place of a shipped one. examples/candidate.cpp and docs/benchmarking.md give its
// interface.
#pragma once

#include <filesystem>

#include "bench/kernels/problem.h"

namespace holdfast::bench {

class Candidate {
 public:
  using Run = void (*)(const void* const* inputs, void* const* outputs, const double* axes, int is_bf16,
                       void* workspace, void* stream);
  using WorkspaceBytes = size_t (*)(const double* axes);

  // A shared library, or a .cpp or .cu file to compile into one.
  Candidate(const std::filesystem::path& file, const DeviceInfo& device);

  // As Problem::describe.
  Tensors describe(const Problem& problem, const Point& at, const Tensors& inputs) const;

 private:
  Run run_;
  WorkspaceBytes workspace_bytes_;  // may be null
};

}  // namespace holdfast::bench
