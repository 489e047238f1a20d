#include "engine/checks/card.h"

#include <dlfcn.h>
#include <link.h>

#include <fstream>

#include "engine/checks/against_cpu.h"
#include "engine/io/process.h"
#include "kernels/backend/cuda/cublas.h"
#include "kernels/backend/cuda/cudnn.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"

namespace holdfast::checks {
namespace {

namespace fs = std::filesystem;
using Check = std::function<std::vector<Deviation>()>;

constexpr std::string_view kRight = "right", kWrong = "wrong: ";

// Empty if there is no such file.
std::string first_line(const fs::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

// Of the program or library that holds this code. Empty if its file has gone.
std::string identify_build() {
  Dl_info symbol{};
  link_map* module = nullptr;
  if (dladdr1(kRight.data(), &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) return {};
  try {
    const fs::path file = fs::canonical(*module->l_name != '\0' ? module->l_name : kThisProgram);
    return fmt::format("{} {} {}", file.string(), file_size(file), last_write_time(file).time_since_epoch().count());
  } catch (const fs::filesystem_error&) {
    return {};
  }
}

class Verdict {
 public:
  // `subject` tells this check from the others of the same card, driver and build.
  Verdict(int ordinal, const std::string& subject) : ordinal_(ordinal) {
    static const std::string build = identify_build();
    if (build.empty() || cache_folder().empty()) return;
    const cudaDeviceProp card = kernels::Cuda(ordinal, nullptr).properties();
    int driver = 0;  // only the newest CUDA that it runs, so the kernel module is asked too
    kernels::check(cudaDriverGetVersion(&driver), "asking for the driver's version");
    const std::string key =
        fmt::format("{}|{}|{}|{}|{}|{}", card.name, std::string_view(card.uuid.bytes, sizeof card.uuid.bytes), driver,
                    first_line("/sys/module/nvidia/version"), build, subject);
    file_ = cache_folder() / "verdicts" / fmt::format("{:016x}", hash_text(key));
  }

  // Several processes may do so at once: each replaces the whole file.
  std::string remember(const std::vector<Deviation>& deviations) const {
    const Deviation& last = deviations.back();
    std::string text = last.is_allowed() ? std::string(kRight) : std::string(kWrong) + last.describe();
    if (file_.empty()) return text;
    try {
      std::error_code ignored;
      create_directories(file_.parent_path(), ignored);
      replace_file(file_, {text, "\n"});
    } catch (const Error&) {  // then the next use checks again
    }
    return text;
  }

  void require_right(const Check& check) const {
    std::string text = first_line(file_);
    if (text != kRight && !text.starts_with(kWrong)) text = remember(check());
    if (text == kRight) return;
    fail(ErrorKind::device, "cuda:{0} disagrees with the CPU: {1}; `holdfast selftest --device cuda:{0}` checks again",
         ordinal_, text.substr(kWrong.size()));
  }

 private:
  int ordinal_;
  fs::path file_;  // empty if it cannot be kept
};

bool asks_for_tf32(DType dtype, const RuntimeOptions& options) {
  return dtype == DType::f32 && options.precision == RuntimeOptions::Precision::tf32;
}

Verdict verdict_on_steps(int ordinal, DType dtype, const RuntimeOptions& options) {
  std::string subject = fmt::format("{}|{}|{}|{}", kernels::cudnn_version(), kernels::cublas_version(), name_of(dtype),
                                    asks_for_tf32(dtype, options));
  for (const auto& [name, value] : switches_of(options)) subject += fmt::format("|{} {}", name, value);
  return {ordinal, subject};
}

// On a device of its own, so that a run's record of its convolutions holds none of these.
std::vector<Deviation> compare_steps(int ordinal, DType dtype, const RuntimeOptions& options) {
  const std::unique_ptr<Device> card = open_untuned_cuda(ordinal);
  if (asks_for_tf32(dtype, options)) apply_precision(options.precision, *card);
  return compare_with_cpu(*card, dtype, options.executor);
}

}  // namespace

std::vector<Deviation> check_card(int ordinal, DType dtype, const RuntimeOptions& options) {
  std::vector<Deviation> deviations = compare_steps(ordinal, dtype, options);
  verdict_on_steps(ordinal, dtype, options).remember(deviations);
  return deviations;
}

void require_right_card(int ordinal, DType dtype, const RuntimeOptions& options) {
  verdict_on_steps(ordinal, dtype, options).require_right([&] { return compare_steps(ordinal, dtype, options); });
}

void require_right_losses(int ordinal) {
  Verdict(ordinal, "losses").require_right([&] {
    cudaStream_t stream = nullptr;
    kernels::check(cudaSetDevice(ordinal), "selecting the GPU");
    kernels::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    const kernels::Owned<cudaStream_t> owned(stream, cudaStreamDestroy);
    return compare_losses_with_cpu(*borrow_cuda(ordinal, stream));
  });
}

}  // namespace holdfast::checks
