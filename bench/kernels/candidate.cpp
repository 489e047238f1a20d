#include "bench/kernels/candidate.h"

#include <dlfcn.h>
#include <unistd.h>

#include "engine/core/emit.h"
#include "engine/io/process.h"
#include "engine/io/scratch_folder.h"
#include "kernels/base/error.h"
#if HOLDFAST_HAS_CUDA
#include "kernels/backend/cuda/cuda.h"
#endif

namespace holdfast::bench {
namespace {

namespace fs = std::filesystem;

struct CandidateKernel {
  static constexpr int kMost = 8;

  Candidate::Run function;
  size_t workspace_bytes;
  int64_t is_bf16;
  double axes[kMost];
  const void* inputs[kMost];
  void* outputs[kMost];

  void call(void* workspace, void* stream) const {
    function(inputs, outputs, axes, static_cast<int>(is_bf16), workspace, stream);
  }
  bool operator==(const CandidateKernel&) const = default;
};

size_t prepare(auto& /*context*/, const CandidateKernel& kernel) { return kernel.workspace_bytes; }
void run(kernels::Cpu& cpu, const CandidateKernel& kernel) { kernel.call(cpu.workspace, nullptr); }
#if HOLDFAST_HAS_CUDA
void run(kernels::Cuda& cuda, const CandidateKernel& kernel) { kernel.call(cuda.workspace, cuda.stream()); }
#endif

std::string program_from(const char* variable, const char* otherwise) {
  const char* chosen = std::getenv(variable);
  return chosen != nullptr && *chosen != 0 ? chosen : otherwise;
}

// The compiler's own messages go to standard error.
void compile(const fs::path& source, const fs::path& library) {
  std::vector<std::string> words =
      source.extension() == ".cu"
          ? std::vector<std::string>{program_from("CUDACXX", "nvcc"), "-arch=native", "-lineinfo", "-Xcompiler=-fPIC"}
          : std::vector<std::string>{program_from("CXX", "c++"), "-march=native", "-fopenmp", "-fPIC"};
  words.insert(words.end(), {"-std=c++20", "-O3", "-shared", source, "-o", library});
  if (run_program(words).status != 0) fail(ErrorKind::data, "{} does not compile", source.string());
}

// Never closed: its threads and its CUDA modules may outlive any object here.
void* open_library(const fs::path& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail(ErrorKind::data, "cannot load the candidate: {}", dlerror());
  return handle;
}

void* compile_and_open(const fs::path& source) {
  const ScratchFolder folder;
  compile(source, folder / "candidate.so");
  return open_library(folder / "candidate.so");
}

}  // namespace

Candidate::Candidate(const fs::path& file, const DeviceInfo& device) {
  const fs::path kind = file.extension();
  if (kind != ".so" && kind != (device.is_gpu ? ".cu" : ".cpp")) {
    fail(ErrorKind::usage, "on {}, --candidate takes a {} or .so file, not '{}'", device.name,
         device.is_gpu ? ".cu" : ".cpp", file.string());
  }
  if (!fs::exists(file)) fail(ErrorKind::data, "there is no file {}", file.string());
  void* library = kind == ".so" ? open_library(fs::absolute(file)) : compile_and_open(fs::absolute(file));
  run_ = reinterpret_cast<Run>(dlsym(library, "candidate"));
  workspace_bytes_ = reinterpret_cast<WorkspaceBytes>(dlsym(library, "candidate_workspace_bytes"));
  if (run_ == nullptr) fail(ErrorKind::data, "{} has no extern \"C\" function named candidate", file.string());
}

Tensors Candidate::describe(const Problem& problem, const Point& at, const Tensors& inputs) const {
  Step& step = inputs[0].step();
  CandidateKernel kernel{.function = run_, .is_bf16 = at.dtype == DType::bf16 ? 1 : 0};
  for (size_t i = 0; i < at.coordinates.size(); ++i) kernel.axes[i] = at.coordinates[i].value;
  if (workspace_bytes_ != nullptr) kernel.workspace_bytes = workspace_bytes_(kernel.axes);
  for (size_t i = 0; i < inputs.size(); ++i) kernel.inputs[i] = inputs[i].in();
  Tensors fresh;
  for (size_t i = 0; i < problem.outputs.size(); ++i) {
    const auto& [shape, dtype, in_place] = problem.outputs[i];
    kernel.outputs[i] = (in_place >= 0 ? inputs[in_place] : fresh.emplace_back(step.temporary(shape, dtype))).out();
  }
  emit(step, kernel);
  return fresh;
}

}  // namespace holdfast::bench
