#include "kernels/conv/convolution_plans.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>

#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "kernels/base/random.h"
#include "kernels/conv/spot_check.h"

namespace holdfast::kernels {
namespace {

constexpr int kFewestCandidates = 12;
constexpr int kSamples = 32, kLaunchesPerTiming = 5, kTimings = 3;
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

// Random operands for one task, and the right answer at a sample of places.
class Trial {
 public:
  Trial(Cuda& cuda, const Cudnn& cudnn, const ConvolutionTask& task) : cuda_(cuda), cudnn_(cudnn) {
    const ConvolutionShape& shape = task.shape;
    const auto operand = [&](ConvolutionPass written_by, int64_t count) -> const void* {
      void* values = memory_.emplace_back(cuda.allocate(count * size_of(shape.dtype), kTuning)).get();
      tensor_bytes_ += count * size_of(shape.dtype);
      if (task.pass == written_by) {
        convolution_.result = values;
        return nullptr;
      }
      run(cuda, FillRandom{count, memory_.size(), shape.dtype, values});
      return values;
    };
    convolution_.task = task;
    convolution_.x = operand(ConvolutionPass::data_gradient, shape.x_size());
    convolution_.w = operand(ConvolutionPass::weight_gradient, shape.w_size());
    convolution_.y = operand(ConvolutionPass::forward, shape.y_size());
    samples_ = cuda.allocate(kSamples * sizeof(float), kTuning);
    expected_ = sample(/*from_definition=*/true);
  }

  // A workspace adds to a step's peak memory; one much larger than the layer is not worth its speed.
  bool is_frugal(const CudnnPlan& plan) const { return plan.workspace_bytes <= tensor_bytes_ + (64 << 20); }

  // Comes before the two below.
  void make_room_for(const CudnnPlan& plan) {
    workspace_.reset();
    workspace_ = cuda_.allocate(std::max<size_t>(plan.workspace_bytes, 1), kTuning);
  }

  bool is_right(const CudnnPlan& plan) const {
    const DType dtype = convolution_.task.shape.dtype;
    const size_t result_bytes = convolution_.task.result_size() * size_of(dtype);
    check(cudaMemsetAsync(convolution_.result, 0xFF, result_bytes, cuda_.stream()), "poisoning a result");
    execute(plan);
    const Samples got = sample(/*from_definition=*/false);
    float largest = 0;
    for (const float value : expected_) largest = std::max(largest, std::abs(value));
    const float tolerance = largest * (dtype == DType::bf16 ? 2e-2f : 1e-3f);  // a wrong layout is off by about 1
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

  void execute(const CudnnPlan& plan) const { cudnn_.execute(plan, convolution_.operands(), workspace_.get()); }

  Samples sample(bool from_definition) const {
    run(cuda_, SpotCheck{convolution_, kSamples, from_definition, reinterpret_cast<float*>(samples_.get())});
    Samples values{};
    check(cudaMemcpyAsync(values.data(), samples_.get(), sizeof values, cudaMemcpyDefault, cuda_.stream()),
          "checking a convolution");
    cuda_.synchronize();
    return values;
  }

  Cuda& cuda_;
  const Cudnn& cudnn_;
  Convolution convolution_{};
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
  bool contains(const CudnnPlan& plan) const {
    const std::lock_guard lock(mutex_);
    return hashes_.contains(hash_text(plan.to_json()));
  }
  void insert(const CudnnPlan& plan) {
    const std::lock_guard lock(mutex_);
    hashes_.insert(hash_text(plan.to_json()));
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

}  // namespace

ConvolutionPlans::ConvolutionPlans(Cuda& cuda)
    : cuda_(cuda), cudnn_(cuda.cudnn()), card_(describe_card(cuda.properties())), cache_(writable_cache(card_)) {}

const CudnnPlan& ConvolutionPlans::plan_for(const ConvolutionTask& task) {
  auto found = plans_.find(task);
  if (found == plans_.end()) found = plans_.emplace(task, choose(task)).first;
  return found->second;
}

CudnnPlan ConvolutionPlans::choose(const ConvolutionTask& task) {
  std::optional<FolderLock> lock;
  if (!cache_.empty()) lock.emplace(cache_);
  const std::filesystem::path file = cache_ / (name_of(task) + ".json");
  const std::string json = lock && std::filesystem::exists(file) ? read_file(file) : "";
  std::optional<CudnnPlan> plan = json.empty() ? std::nullopt : cudnn_.from_json(json);

  std::string& chosen = choices[card_ + "/" + name_of(task)];
  if (!chosen.empty() && !(plan && fingerprint(*plan) == chosen)) {
    const std::optional<CudnnPlan> earlier = candidate_with(task, chosen);
    if (earlier && is_right(task, *earlier)) return *earlier;
  }
  if (!plan || !is_right(task, *plan)) {
    plan = tune(task, /*by_time=*/lock.has_value());
    checked_plans().insert(*plan);
    if (lock) replace_file(file, {plan->to_json()});
  }
  chosen = fingerprint(*plan);
  return *plan;
}

std::optional<CudnnPlan> ConvolutionPlans::candidate_with(const ConvolutionTask& task,
                                                          const std::string& wanted) const {
  std::optional<CudnnPlan> found;
  cudnn_.for_each_candidate(task, [&](const CudnnPlan& plan) {
    if (fingerprint(plan) == wanted) found = plan;
    return !found;
  });
  return found;
}

bool ConvolutionPlans::is_right(const ConvolutionTask& task, const CudnnPlan& plan) {
  if (checked_plans().contains(plan)) return true;
  Trial trial(cuda_, cudnn_, task);
  trial.make_room_for(plan);  // a lack of memory is no fault of the plan, and must not replace it
  try {
    if (!trial.is_right(plan)) return false;
  } catch (const Error&) {
    return false;
  }
  checked_plans().insert(plan);
  return true;
}

CudnnPlan ConvolutionPlans::tune(const ConvolutionTask& task, bool by_time) {
  const auto deadline = std::chrono::steady_clock::now() + tuning_budget;
  Trial trial(cuda_, cudnn_, task);
  std::optional<CudnnPlan> best;
  float best_time = INFINITY;
  std::string refusal = "each gave a wrong result";
  const auto attempt = [&](const CudnnPlan& plan) {
    try {
      trial.make_room_for(plan);
      if (!trial.is_right(plan)) return;
      const float time = by_time ? trial.milliseconds(plan) : 0;
      if (time < best_time) best = plan, best_time = time;
    } catch (const Error& error) {
      refusal = error.what();  // one engine that refuses to run must not cost us the others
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
  if (!best) fail(ErrorKind::device, "no cuDNN engine ran the convolution {}: {}", name_of(task), refusal);
  return *best;
}

size_t prepare(Cuda& cuda, const Convolution& convolution) {
  return cuda.convolutions().plan_for(convolution.task).workspace_bytes;
}

void run(Cuda& cuda, const Convolution& convolution) {
  cuda.cudnn().execute(cuda.convolutions().plan_for(convolution.task), convolution.operands(), cuda.workspace);
}

}  // namespace holdfast::kernels
