#include "kernels/backend/cuda/cudnn.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "kernels/backend/cuda/shared_library.h"
#include "kernels/base/error.h"

namespace holdfast::kernels {
namespace {

struct Api {
  SharedLibrary library{fmt::format("libcudnn.so.{}", CUDNN_MAJOR), "HOLDFAST_CUDNN", HOLDFAST_CUDNN_FOLDER};
  HF_IMPORT(cudnnBackendCreateDescriptor);
  HF_IMPORT(cudnnBackendDestroyDescriptor);
  HF_IMPORT(cudnnBackendExecute);
  HF_IMPORT(cudnnBackendFinalize);
  HF_IMPORT(cudnnBackendGetAttribute);
  HF_IMPORT(cudnnBackendSetAttribute);
  HF_IMPORT(cudnnCreate);
  HF_IMPORT(cudnnDestroy);
  HF_IMPORT(cudnnGetErrorString);
  HF_IMPORT(cudnnGetLastErrorString);
  HF_IMPORT(cudnnGetVersion);
  HF_IMPORT(cudnnSetStream);
};

const Api& api() {
  static const Api loaded;
  return loaded;
}

void check(cudnnStatus_t status, const char* doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char detail[512] = {};
  api().cudnnGetLastErrorString(detail, sizeof detail);
  fail(ErrorKind::device, "cuDNN failed while {}: {} {}", doing, api().cudnnGetErrorString(status), detail);
}

// CUDNN_ATTR_EXECUTION_PLAN_HANDLE. The name is marked deprecated, but a handle is the well-trodden way on a real card.
const auto kPlanHandle = static_cast<cudnnBackendAttributeName_t>(400);
// CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, likewise. Unless it is set, a ReLU may hide that a run has diverged.
const auto kNanPropagation = static_cast<cudnnBackendAttributeName_t>(2);
constexpr int kPropagateNan = 1;

using Shared = std::shared_ptr<Descriptor>;

}  // namespace

class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    check(api().cudnnBackendCreateDescriptor(type, &raw), "creating a descriptor");
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the library
  ~Descriptor() { api().cudnnBackendDestroyDescriptor(raw); }

  cudnnStatus_t try_set(Name name, cudnnBackendAttributeType_t type, size_t count, const void* values) const {
    return api().cudnnBackendSetAttribute(raw, name, type, static_cast<int64_t>(count), values);
  }
  void set(Name name, cudnnBackendAttributeType_t type, size_t count, const void* values) const {
    check(try_set(name, type, count, values), "setting an attribute");
  }
  template <class T>
  void set(Name name, cudnnBackendAttributeType_t type, T value) const {
    set(name, type, 1, &value);
  }
  void set_integers(Name name, std::initializer_list<int64_t> values) const {
    set(name, CUDNN_TYPE_INT64, values.size(), values.begin());
  }
  void set(Name name, const std::vector<Shared>& parts) {
    std::vector<cudnnBackendDescriptor_t> raws;
    for (const Shared& part : parts) {
      raws.push_back(part->raw);
      keep(part);
    }
    set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, raws.size(), raws.data());
  }
  void set(Name name, const Shared& part) { set(name, std::vector{part}); }
  void keep(const Shared& part) { parts_.push_back(part); }

  cudnnStatus_t try_finalize() const { return api().cudnnBackendFinalize(raw); }
  void finalize() const { check(try_finalize(), "finalizing a descriptor"); }

  // Returns how many values there are; with no room given, an upper bound.
  int64_t get(Name name, cudnnBackendAttributeType_t type, size_t room, void* values) const {
    int64_t count = 0;
    check(api().cudnnBackendGetAttribute(raw, name, type, static_cast<int64_t>(room), &count, values),
          "reading an attribute");
    return count;
  }
  int64_t get_integer(Name name) const {
    int64_t value = 0;
    get(name, CUDNN_TYPE_INT64, 1, &value);
    return value;
  }
  std::string get_text(Name name) const {
    std::string text(get(name, CUDNN_TYPE_CHAR, 0, nullptr), '\0');
    get(name, CUDNN_TYPE_CHAR, text.size(), text.data());
    return text;
  }

  cudnnBackendDescriptor_t raw = nullptr;

 private:
  std::vector<Shared> parts_;
};

namespace {

enum TensorId : int64_t { kX = 'x', kW = 'w', kY = 'y', kSkip = 's', kBias = 'b', kFirstVirtual = 256 };

Shared make(cudnnBackendDescriptorType_t type) { return std::make_shared<Descriptor>(type); }

cudnnDataType_t stored_type(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::bf16   ? CUDNN_DATA_BFLOAT16
         : arithmetic == Arithmetic::fp16 ? CUDNN_DATA_HALF
                                          : CUDNN_DATA_FLOAT;
}

// Dimensions are always given as NCHW; the strides make it NHWC. A virtual tensor never reaches memory.
Shared describe_tensor(int64_t id, Arithmetic arithmetic, int64_t n, int64_t h, int64_t w, int64_t c) {
  Shared tensor = make(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  const bool is_virtual = id >= kFirstVirtual;
  tensor->set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
              is_virtual ? CUDNN_DATA_FLOAT : stored_type(arithmetic));
  tensor->set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual);
  tensor->set_integers(CUDNN_ATTR_TENSOR_DIMENSIONS, {n, c, h, w});
  tensor->set_integers(CUDNN_ATTR_TENSOR_STRIDES, {h * w * c, 1, w * c, c});
  tensor->set_integers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id});
  tensor->set_integers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16});
  tensor->finalize();
  return tensor;
}

struct OperationNames {
  cudnnBackendDescriptorType_t type;
  Descriptor::Name x, w, y, convolution, alpha, beta;
};

// In the order of ConvolutionPass.
constexpr OperationNames kOperations[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}};

Shared describe_convolution(const CudnnTask& task, const Shared& y) {
  const ConvolutionShape& shape = task.convolution.shape;
  const Shared convolution = make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  convolution->set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  convolution->set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION);
  convolution->set_integers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2});
  convolution->set_integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {shape.pad(), shape.pad()});
  convolution->set_integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {shape.pad(), shape.pad()});
  convolution->set_integers(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1});
  convolution->set_integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {shape.stride, shape.stride});
  convolution->finalize();

  const OperationNames& names = kOperations[static_cast<int>(task.convolution.pass)];
  const Arithmetic arithmetic = task.arithmetic;
  Shared operation = make(names.type);
  operation->set(names.x, describe_tensor(kX, arithmetic, shape.batch, shape.height, shape.width, shape.in_channels));
  operation->set(names.w,
                 describe_tensor(kW, arithmetic, shape.out_channels, shape.kernel, shape.kernel, shape.in_channels));
  operation->set(names.y, y);
  operation->set(names.convolution, convolution);
  operation->set(names.alpha, CUDNN_TYPE_FLOAT, 1.0f);
  // In fp16 the result is a scaled copy, which is added on its way back.
  operation->set(names.beta, CUDNN_TYPE_FLOAT, task.epilogue.accumulates && arithmetic != Arithmetic::fp16 ? 1.0f : 0);
  operation->finalize();
  return operation;
}

// y = x + addend; or, with none, relu(x).
Shared describe_pointwise(const Shared& x, const Shared& addend, const Shared& y) {
  const Shared function = make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function->set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE,
                addend ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD);
  function->set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  if (!addend) function->set(kNanPropagation, CUDNN_TYPE_NAN_PROPOGATION, kPropagateNan);
  function->finalize();

  Shared operation = make(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation->set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function);
  operation->set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x);
  if (addend) operation->set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, addend);
  operation->set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
  operation->finalize();
  return operation;
}

// Skip, bias and ReLU, in that order, are the pattern for which cuDNN has compiled engines.
std::vector<Shared> describe_operations(const CudnnTask& task) {
  const ConvolutionShape& shape = task.convolution.shape;
  const auto like_y = [&](int64_t id) {
    return describe_tensor(id, task.arithmetic, shape.batch, shape.out_height(), shape.out_width(), shape.out_channels);
  };
  std::vector<Shared> addends;
  if (task.epilogue.adds_skip) addends.push_back(like_y(kSkip));
  if (task.epilogue.adds_bias) addends.push_back(describe_tensor(kBias, task.arithmetic, 1, 1, 1, shape.out_channels));
  if (task.epilogue.rectifies) addends.emplace_back();

  std::vector<Shared> results;
  results.reserve(addends.size() + 1);
  for (int64_t i = 0; i < std::ssize(addends); ++i) results.push_back(like_y(kFirstVirtual + i));
  results.push_back(like_y(kY));
  std::vector<Shared> operations{describe_convolution(task, results[0])};
  for (size_t i = 0; i < addends.size(); ++i)
    operations.push_back(describe_pointwise(results[i], addends[i], results[i + 1]));
  return operations;
}

// An attribute's descriptors, of which there are at most `most`. cuDNN fills ones that the caller has created.
std::vector<Shared> parts_of(const Shared& whole, Descriptor::Name name, cudnnBackendDescriptorType_t type,
                             size_t most) {
  std::vector<Shared> parts(most);
  std::vector<cudnnBackendDescriptor_t> raw;
  for (Shared& part : parts) {
    part = make(type);
    part->keep(whole);
    raw.push_back(part->raw);
  }
  if (most > 0) parts.resize(std::min<size_t>(whole->get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, raw.data()), most));
  return parts;
}

std::vector<Shared> ranked_configurations(const Shared& heuristics) {
  const int64_t most = heuristics->get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  return parts_of(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, most);
}

Shared engine_of(const Shared& configuration) {
  return parts_of(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
}

std::string engine_and_knobs(const Shared& configuration) {
  std::map<int, int64_t> knobs;
  for (const Shared& knob : parts_of(configuration, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                     CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS)) {
    cudnnBackendKnobType_t type{};
    knob->get(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &type);
    const int64_t value = knob->get_integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
    if (value != -1) knobs[type] = value;  // a plan from JSON lists its unset knobs too
  }
  std::string name = fmt::format("eng{}", engine_of(configuration)->get_integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  for (const auto& [type, value] : knobs) name += fmt::format("-k{}={}", type, value);
  return name;
}

bool is_acceptable(const Descriptor& engine, Arithmetic arithmetic) {
  std::array<cudnnBackendNumericalNote_t, 32> numerics{};
  std::array<cudnnBackendBehaviorNote_t, 32> behaviours{};
  const auto numerics_end = numerics.begin() + engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                                          CUDNN_NUMERICAL_NOTE_TYPE_COUNT, numerics.data());
  const auto behaviours_end = behaviours.begin() + engine.get(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                                              CUDNN_BEHAVIOR_NOTE_TYPE_COUNT, behaviours.data());
  const auto has = [&](auto... notes) { return (... || (std::count(numerics.begin(), numerics_end, notes) > 0)); };
  // Compiling an engine takes seconds, at every start.
  if (std::count(behaviours.begin(), behaviours_end, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0) return false;
  if (has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
          CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) {
    return false;
  }
  // TENSOR_CORE is the only note that TF32 engines carry. Winograd and FFT engines are left to the spot check.
  return arithmetic != Arithmetic::fp32 || !has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
}

std::optional<CudnnPlan> finish_plan(const Shared& plan) {
  if (plan->try_finalize() != CUDNN_STATUS_SUCCESS) return std::nullopt;
  return CudnnPlan{plan, static_cast<size_t>(plan->get_integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE))};
}

}  // namespace

std::string cudnn_version() {
  const size_t version = api().cudnnGetVersion();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

std::string name_of(const CudnnTask& task) {
  const auto& [accumulates, adds_skip, adds_bias, rectifies] = task.epilogue;
  std::string name = name_of(task.convolution);
  for (const auto& [is_so, word] : {std::pair(task.arithmetic == Arithmetic::tf32, "-tf32"),
                                    {task.arithmetic == Arithmetic::fp16, "-fp16"},
                                    {accumulates, "-accumulate"},
                                    {adds_skip, "-skip"},
                                    {adds_bias, "-bias"},
                                    {rectifies, "-relu"}}) {
    if (is_so) name += word;
  }
  return name;
}

std::string CudnnPlan::to_json() const { return descriptor->get_text(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION); }

std::string CudnnPlan::engine() const {
  return engine_and_knobs(
      parts_of(descriptor, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 1).at(0));
}

Cudnn::Cudnn(cudaStream_t stream) {
  cudnnHandle_t handle = nullptr;
  check(api().cudnnCreate(&handle), "starting");
  handle_ = {handle, api().cudnnDestroy};
  check(api().cudnnSetStream(handle, stream), "taking the stream");
}

Cudnn::Cudnn(const std::string& card_json) : card_(make(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)) {
  card_->set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, card_json.size() + 1, card_json.c_str());
  card_->finalize();
}

std::string Cudnn::card_json() const {
  const Descriptor card(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  card.set(CUDNN_ATTR_DEVICEPROP_HANDLE, CUDNN_TYPE_HANDLE, handle_.get());
  card.finalize();
  return card.get_text(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION);
}

Shared Cudnn::start_plan() const {
  Shared plan = make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  card_ ? plan->set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, card_)
        : plan->set(kPlanHandle, CUDNN_TYPE_HANDLE, handle_.get());
  return plan;
}

void Cudnn::for_each_candidate(const CudnnTask& task, const std::function<bool(const CudnnPlan&)>& visit) const {
  const Shared graph = make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph->set(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_operations(task));
  if (handle_) graph->set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle_.get());
  graph->finalize();

  std::set<std::string> seen;  // the second list repeats some of the first
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    const Shared heuristics = make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics->set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    heuristics->set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (card_) heuristics->set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, card_);
    if (heuristics->try_finalize() != CUDNN_STATUS_SUCCESS) continue;
    for (const Shared& configuration : ranked_configurations(heuristics)) {
      if (!is_acceptable(*engine_of(configuration), task.arithmetic)) continue;
      if (!seen.insert(engine_and_knobs(configuration)).second) continue;
      const Shared plan = start_plan();
      plan->set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
      const std::optional<CudnnPlan> finished = finish_plan(plan);
      if (finished && !visit(*finished)) return;
    }
  }
}

std::optional<CudnnPlan> Cudnn::from_json(const std::string& json) const {
  const Shared plan = start_plan();
  const cudnnStatus_t status =
      plan->try_set(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, json.size(), json.data());
  return status == CUDNN_STATUS_SUCCESS ? finish_plan(plan) : std::nullopt;
}

void Cudnn::execute(const CudnnPlan& plan, const CudnnOperands& operands, std::byte* workspace) const {
  std::array<int64_t, 5> ids{kX, kW, kY};
  std::array<const void*, 5> pointers{operands.x, operands.w, operands.y};
  size_t count = 3;
  for (const auto& [id, addend] : {std::pair(kSkip, operands.skip), {kBias, operands.bias}}) {
    if (addend != nullptr) ids[count] = id, pointers[count++] = addend;
  }
  const Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids.data());
  pack.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers.data());
  pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace);
  pack.finalize();
  check(api().cudnnBackendExecute(handle_.get(), plan.descriptor->raw, pack.raw), "running a convolution");
}

}  // namespace holdfast::kernels
