#include "kernels/conv/convolution_plans.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>

#include "kernels/backend/cuda/through_fp16.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "kernels/base/random.h"
#include "kernels/conv/spot_check.h"

namespace holdfast::kernels {
namespace {

constexpr int kFewestCandidates = 12;
constexpr int kSamples = 32, kLaunchesPerTiming = 5, kTimings = 3;
constexpr size_t kWorkspaceAlignment = 256;
constexpr MemoryPurpose kTuning{"choosing a convolution's algorithm", "lower --batch-size, --image-size or --width"};

// Two processes that tune at once would spoil each other's timings, and disagree.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder) : file_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    flock(file_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(file_); }

 private:
  int file_;
};

// The two operands that a pass multiplies, and the one that it computes, as indices into (x, w, y).
std::array<int, 3> roles_in(ConvolutionPass pass) {
  if (pass == ConvolutionPass::forward) return {0, 1, 2};
  return pass == ConvolutionPass::data_gradient ? std::array{1, 2, 0} : std::array{0, 2, 1};
}

Bf16Product product_of(const CudnnTask& task, const ConvolutionOperands& operands) {
  const ConvolutionShape& shape = task.convolution.shape;
  const std::array sizes{shape.x_size(), shape.w_size(), shape.y_size()};
  const std::array tensors{operands.x, operands.w, operands.y};
  const auto [first, second, result] = roles_in(task.convolution.pass);
  return {.counts = {sizes[first], sizes[second]},
          .result_count = sizes[result],
          .terms = terms_per_sum(task.convolution),
          .result_dtype = shape.dtype,
          .accumulates = task.epilogue.accumulates,
          .factors = {tensors[first], tensors[second]},
          .result = tensors[result]};
}

// As a share of the largest result. A wrong layout is off by about 1. In fp32 there is room for the rounding of a long
// sum and for the milder transforms of Winograd and FFT engines, but not for TF32.
float tolerance_of(const CudnnTask& task) {
  if (task.arithmetic != Arithmetic::fp32) return 2e-2f;
  return std::max(1e-4f, 0x1p-22f * std::sqrt(static_cast<float>(terms_per_sum(task.convolution))));
}

// Random operands for one task, and the right answer at a sample of places.
class Trial {
 public:
  Trial(Cuda& cuda, const CudnnTask& task) : cuda_(cuda), task_(task) {
    const ConvolutionShape& shape = task.convolution.shape;
    const auto operand = [&](ConvolutionPass written_by, int64_t count) -> const void* {
      void* values = random_values(count, 1);
      if (task.convolution.pass != written_by) return values;
      convolution_.result = values;
      return nullptr;
    };
    convolution_.task = task.convolution;
    convolution_.x = operand(ConvolutionPass::data_gradient, shape.x_size());
    convolution_.w = operand(ConvolutionPass::weight_gradient, shape.w_size());
    convolution_.y = operand(ConvolutionPass::forward, shape.y_size());
    // As large as the sums, or an engine that left one out would pass.
    const float bound = std::sqrt(static_cast<float>(terms_per_sum(task.convolution))) / 2;
    if (task.epilogue.accumulates || task.epilogue.adds_skip)
      addend_ = random_values(task.convolution.result_size(), bound);
    if (task.epilogue.adds_bias) bias_ = random_values(shape.out_channels, bound);
    samples_ = cuda.allocate(kSamples * sizeof(float), kTuning);
    expected_ = sample(/*from_definition=*/true);
  }

  // A workspace adds to a step's peak memory; one much larger than the layer is not worth its speed.
  bool is_frugal(const CudnnPlan& plan) const { return plan.workspace_bytes <= tensor_bytes_ + (64 << 20); }

  // Comes before the two below.
  void make_room_for(const CudnnPlan& plan) {
    workspace_.reset();
    workspace_ = cuda_.allocate(std::max<size_t>(PlannedConvolution{task_, plan}.workspace_bytes(), 1), kTuning);
  }

  bool is_right(const CudnnPlan& plan) const {
    const DType dtype = convolution_.task.shape.dtype;
    const size_t result_bytes = convolution_.task.result_size() * size_of(dtype);
    check(task_.epilogue.accumulates
              ? cudaMemcpyAsync(convolution_.result, addend_, result_bytes, cudaMemcpyDefault, cuda_.stream())
              : cudaMemsetAsync(convolution_.result, 0xFF, result_bytes, cuda_.stream()),
          "checking a convolution");
    execute(plan);
    const Samples got = sample(/*from_definition=*/false);
    float largest = 0;
    for (const float value : expected_) largest = std::max(largest, std::abs(value));
    const float tolerance = largest * tolerance_of(task_);
    return std::equal(got.begin(), got.end(), expected_.begin(),
                      [&](float a, float b) { return std::abs(a - b) <= tolerance; });
  }

  // In a graph, because a launch takes longer than most of these kernels.
  float milliseconds(const CudnnPlan& plan) const {
    const auto graph = cuda_.capture([&] {
      for (int i = 0; i < kLaunchesPerTiming; ++i) execute(plan);
    });
    const auto start = cuda_.make_event(cudaEventDefault), stop = cuda_.make_event(cudaEventDefault);
    float best = INFINITY;
    for (int i = 0; i < kTimings; ++i) {
      float elapsed = 0;
      check(cudaEventRecord(start.get(), cuda_.stream()), "timing a convolution");
      check(cudaGraphLaunch(graph.get(), cuda_.stream()), "timing a convolution");
      check(cudaEventRecord(stop.get(), cuda_.stream()), "timing a convolution");
      cuda_.synchronize();
      check(cudaEventElapsedTime(&elapsed, start.get(), stop.get()), "timing a convolution");
      best = std::min(best, elapsed);
    }
    return best;
  }

 private:
  using Samples = std::array<float, kSamples>;

  void* random_values(int64_t count, float bound) {
    const DType dtype = task_.convolution.shape.dtype;
    void* values = memory_.emplace_back(cuda_.allocate(count * size_of(dtype), kTuning)).get();
    tensor_bytes_ += count * size_of(dtype);
    run(cuda_, FillRandom{count, memory_.size(), bound, dtype, values});
    return values;
  }

  void execute(const CudnnPlan& plan) const {
    const CudnnOperands operands{convolution_.operands(), task_.epilogue.adds_skip ? addend_ : nullptr, bias_};
    PlannedConvolution{task_, plan}.run(cuda_, operands, workspace_.get());
  }

  Samples sample(bool from_definition) const {
    run(cuda_, SpotCheck{convolution_, addend_, bias_, task_.epilogue.rectifies, kSamples, from_definition,
                         reinterpret_cast<float*>(samples_.get())});
    Samples values{};
    check(cudaMemcpyAsync(values.data(), samples_.get(), sizeof values, cudaMemcpyDefault, cuda_.stream()),
          "checking a convolution");
    cuda_.synchronize();
    return values;
  }

  Cuda& cuda_;
  CudnnTask task_;
  Convolution convolution_{};
  const void *addend_ = nullptr, *bias_ = nullptr;
  std::vector<std::shared_ptr<std::byte>> memory_;
  std::shared_ptr<std::byte> samples_, workspace_;
  size_t tensor_bytes_ = 0;
  Samples expected_{};
};

std::string describe_card(const cudaDeviceProp& card) {
  std::string name = fmt::format("{}-{}sm-cudnn-{}", card.name, card.multiProcessorCount, cudnn_version());
  std::replace_if(
      name.begin(), name.end(), [](char letter) { return letter == ' ' || letter == '/'; }, '-');
  return name;
}

std::string fingerprint(const CudnnPlan& plan) { return fmt::format("{:016x}", hash_text(plan.engine())); }

// The plans that have given the right answer in this process, which may open a card many times.
class CheckedPlans {
 public:
  bool contains(const CudnnTask& task, const CudnnPlan& plan) const {
    const std::lock_guard lock(mutex_);
    return hashes_.contains(hash_text(name_of(task) + plan.to_json()));
  }
  void insert(const CudnnTask& task, const CudnnPlan& plan) {
    const std::lock_guard lock(mutex_);
    hashes_.insert(hash_text(name_of(task) + plan.to_json()));
  }

 private:
  mutable std::mutex mutex_;
  std::set<uint64_t> hashes_;
};

CheckedPlans& checked_plans() {
  static CheckedPlans plans;
  return plans;
}

std::filesystem::path writable_cache(const std::string& card) {
  if (cache_folder().empty()) return {};
  const std::filesystem::path folder = cache_folder() / "plans" / card;
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  return access(folder.c_str(), W_OK) == 0 ? folder : std::filesystem::path();
}

const PlannedConvolution& planned(Cuda& cuda, const Convolution& convolution) {
  const bool accumulates = convolution.x != nullptr && convolution.w != nullptr && convolution.y != nullptr;
  return cuda.convolutions().at(cuda.convolutions().task_for(convolution.task, {.accumulates = accumulates}));
}

}  // namespace

size_t PlannedConvolution::workspace_bytes() const {
  if (task.arithmetic != Arithmetic::fp16) return plan.workspace_bytes;
  return round_up(plan.workspace_bytes, kWorkspaceAlignment) + product_of(task, {}).workspace_bytes();
}

void PlannedConvolution::run(Cuda& cuda, const CudnnOperands& operands, std::byte* workspace) const {
  if (task.arithmetic != Arithmetic::fp16) return cuda.cudnn().execute(plan, operands, workspace);
  const auto convolve = [&](void* first, void* second, void* result) {
    const std::array<int, 3> roles = roles_in(task.convolution.pass);
    std::array<void*, 3> halves{};
    halves[roles[0]] = first, halves[roles[1]] = second, halves[roles[2]] = result;
    cuda.cudnn().execute(plan, {{halves[0], halves[1], halves[2]}}, workspace);
  };
  run_through_fp16(cuda, product_of(task, operands), workspace + round_up(plan.workspace_bytes, kWorkspaceAlignment),
                   convolve);
}

ConvolutionPlans::ConvolutionPlans(Cuda& cuda)
    : cuda_(cuda), cudnn_(cuda.cudnn()), card_(describe_card(cuda.properties())), cache_(writable_cache(card_)) {}

CudnnTask ConvolutionPlans::task_for(const ConvolutionTask& convolution, const Epilogue& epilogue) const {
  const Arithmetic of_fp32 = uses_tf32 ? Arithmetic::tf32 : Arithmetic::fp32;
  const Arithmetic of_bf16 = cuda_.has_bf16_and_tf32() ? Arithmetic::bf16 : Arithmetic::fp16;
  return {convolution, convolution.shape.dtype == DType::bf16 ? of_bf16 : of_fp32, epilogue};
}

const PlannedConvolution* ConvolutionPlans::find(const CudnnTask& task) {
  auto found = plans_.find(task);
  if (found == plans_.end()) {
    const std::optional<CudnnPlan> plan = choose(task);
    found = plans_.emplace(task, plan ? std::optional(PlannedConvolution{task, *plan}) : std::nullopt).first;
  }
  return found->second ? &*found->second : nullptr;
}

const PlannedConvolution& ConvolutionPlans::at(const CudnnTask& task) {
  if (const PlannedConvolution* found = find(task)) return *found;
  plans_.erase(task);  // memory may have been short, so a later call tries again
  fail(ErrorKind::device, "no cuDNN engine ran the convolution {}: {}", name_of(task), refusal_);
}

std::optional<CudnnPlan> ConvolutionPlans::choose(const CudnnTask& task) {
  std::optional<FolderLock> lock;
  if (!cache_.empty()) lock.emplace(cache_);
  const std::filesystem::path file = cache_ / (name_of(task) + ".json");
  const std::string json = lock && std::filesystem::exists(file) ? read_file(file) : "";
  std::optional<CudnnPlan> plan = json.empty() ? std::nullopt : cudnn_.from_json(json);

  const std::string key = card_ + "/" + name_of(task);
  if (const auto chosen = choices.find(key);
      chosen != choices.end() && !(plan && fingerprint(*plan) == chosen->second)) {
    std::optional<CudnnPlan> earlier = candidate_with(task, chosen->second);
    if (earlier && is_right(task, *earlier)) return earlier;
  }
  if (!plan || !is_right(task, *plan)) {
    plan = tune(task, /*by_time=*/lock.has_value());
    if (!plan) return std::nullopt;
    checked_plans().insert(task, *plan);
    if (lock) replace_file(file, {plan->to_json()});
  }
  choices[key] = fingerprint(*plan);
  return plan;
}

std::optional<CudnnPlan> ConvolutionPlans::candidate_with(const CudnnTask& task, const std::string& wanted) const {
  std::optional<CudnnPlan> found;
  cudnn_.for_each_candidate(task, [&](const CudnnPlan& plan) {
    if (fingerprint(plan) == wanted) found = plan;
    return !found;
  });
  return found;
}

bool ConvolutionPlans::is_right(const CudnnTask& task, const CudnnPlan& plan) {
  if (checked_plans().contains(task, plan)) return true;
  Trial trial(cuda_, task);
  trial.make_room_for(plan);  // a lack of memory is no fault of the plan, and must not replace it
  try {
    if (!trial.is_right(plan)) return false;
  } catch (const Error&) {
    return false;
  }
  checked_plans().insert(task, plan);
  return true;
}

std::optional<CudnnPlan> ConvolutionPlans::tune(const CudnnTask& task, bool by_time) {
  const auto deadline = std::chrono::steady_clock::now() + tuning_budget;
  Trial trial(cuda_, task);
  std::optional<CudnnPlan> best;
  float best_time = INFINITY;
  refusal_ = "none is both deterministic and right";
  const auto attempt = [&](const CudnnPlan& plan) {
    try {
      trial.make_room_for(plan);
      if (!trial.is_right(plan)) return;
      const float time = by_time ? trial.milliseconds(plan) : 0;
      if (time < best_time) best = plan, best_time = time;
    } catch (const Error& error) {
      refusal_ = error.what();  // one engine that refuses to run must not cost us the others
    }
  };

  std::vector<CudnnPlan> last_resorts;
  int offered = 0;
  cudnn_.for_each_candidate(task, [&](const CudnnPlan& plan) {
    trial.is_frugal(plan) ? attempt(plan) : last_resorts.push_back(plan);
    const bool has_time = ++offered < kFewestCandidates || std::chrono::steady_clock::now() < deadline;
    return !best || (by_time && has_time);
  });
  for (const CudnnPlan& plan : last_resorts) {
    if (!best) attempt(plan);
  }
  return best;
}

size_t prepare(Cuda& cuda, const Convolution& convolution) { return planned(cuda, convolution).workspace_bytes(); }

void run(Cuda& cuda, const Convolution& convolution) {
  planned(cuda, convolution).run(cuda, {convolution.operands()}, cuda.workspace);
}

}  // namespace holdfast::kernels
