// The part of cuDNN's backend API that the back end calls. It knows a convolution only through the descriptors, and
// shares no code with holdfast's own.
#include <cudnn.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <stdexcept>
#include <vector>

#include "tests/cuda_on_cpu/launcher.h"
#include "tests/cuda_on_cpu/values.h"

using namespace cuda_on_cpu;

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace {

using Name = cudnnBackendAttributeName_t;
using Extents = std::array<int64_t, 4>;  // N, C, H, W

constexpr int64_t kWorkspaceBytes = 1000;
using Pointers = std::array<void*, 5>;

struct TensorLayout {
  Extents extents, strides;
  int64_t id, alignment, type, is_virtual;
};

// Plain data, whose bytes serve as its "JSON".
struct Plan {
  TensorLayout tensors[5];  // x, w, y, and what is added to y
  int64_t addends, rectifies, accumulates;
  int64_t result, engine, driver;
  std::array<int64_t, 2> pad, stride;
};

struct Descriptor {
  cudnnBackendDescriptorType_t type;
  std::map<Name, std::string> attributes;
  Plan plan{};  // each kind of descriptor fills in what it knows, and passes it on
  bool finalized = false;

  template <class T>
  T get(Name name) const {
    T value{};
    const std::string& bytes = attributes.at(name);
    if (bytes.size() != sizeof(value)) throw std::out_of_range("an attribute has the wrong size");  // NOLINT
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }
  template <class T>
  std::vector<T> get_all(Name name) const {
    std::vector<T> values(attributes.at(name).size() / sizeof(T));
    std::memcpy(values.data(), attributes.at(name).data(), attributes.at(name).size());
    return values;
  }
  const Plan& plan_of(Name name) const { return plan_of(get<void*>(name)); }
  static const Plan& plan_of(const void* raw) {
    const auto* part = static_cast<const Descriptor*>(raw);
    if (!part->finalized) throw std::out_of_range("a part is not finalized");
    return part->plan;
  }
  void read_operation(int result, Name x, Name w, Name y, Name convolution, Name beta) {
    plan = plan_of(convolution);
    plan.accumulates = get<float>(beta) == 1;
    plan.result = result;
    int i = 0;
    for (const Name name : {x, w, y}) plan.tensors[i++] = plan_of(name).tensors[0];
  }
};

// A convolution, up to two additions and a ReLU, each taking the virtual result of the one before.
bool chain_operations(Plan& plan, const std::vector<void*>& operations) {
  plan = Descriptor::plan_of(operations.at(0));
  for (size_t i = 1; i < operations.size(); ++i) {
    const Plan& next = Descriptor::plan_of(operations[i]);
    if (!plan.tensors[2].is_virtual || next.tensors[0].id != plan.tensors[2].id || plan.rectifies ||
        plan.addends + next.addends > 2) {
      return false;
    }
    if (next.addends) plan.tensors[3 + plan.addends++] = next.tensors[3];
    plan.rectifies = next.rectifies;
    plan.tensors[2] = next.tensors[2];
  }
  return !plan.tensors[2].is_virtual;
}

// As in the real library, all the tensors must be of one type.
bool has_engines(const Plan& plan) {
  const int64_t type = plan.tensors[0].type;
  return std::all_of(plan.tensors, plan.tensors + 3 + plan.addends,
                     [&](auto& tensor) { return tensor.type == type; }) &&
         (type != CUDNN_DATA_BFLOAT16 || machine().major >= 8) && (plan.addends == 0 || machine().fuses_convolutions);
}

bool finalize(Descriptor& self) {
  Plan& plan = self.plan;
  switch (self.type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
      plan.tensors[0] = {
          self.get<Extents>(CUDNN_ATTR_TENSOR_DIMENSIONS),        self.get<Extents>(CUDNN_ATTR_TENSOR_STRIDES),
          self.get<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID),         self.get<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT),
          self.get<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE), self.get<bool>(CUDNN_ATTR_TENSOR_IS_VIRTUAL)};
      return true;
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
      plan.pad = self.get<std::array<int64_t, 2>>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
      plan.stride = self.get<std::array<int64_t, 2>>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
      return self.get<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      self.read_operation(2, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA);
      return true;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      self.read_operation(0, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA);
      return true;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      self.read_operation(
          1, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA);
      return true;
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR:
      plan.addends = self.get<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE) == CUDNN_POINTWISE_ADD;
      plan.rectifies = self.get<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE) == CUDNN_POINTWISE_RELU_FWD;
      return plan.addends || plan.rectifies;
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      plan = self.plan_of(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
      plan.tensors[0] = self.plan_of(CUDNN_ATTR_OPERATION_POINTWISE_XDESC).tensors[0];
      plan.tensors[2] = self.plan_of(CUDNN_ATTR_OPERATION_POINTWISE_YDESC).tensors[0];
      if (plan.addends) plan.tensors[3] = self.plan_of(CUDNN_ATTR_OPERATION_POINTWISE_BDESC).tensors[0];
      return true;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
      return chain_operations(plan, self.get_all<void*>(CUDNN_ATTR_OPERATIONGRAPH_OPS)) &&
             self.attributes.contains(CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      plan = self.plan_of(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
      plan.driver = machine().driver;
      ++machine().convolution_plans_ranked;
      return self.get<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_A && has_engines(plan);
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      plan = self.attributes.contains(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION)
                 ? self.get<Plan>(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION)
                 : self.plan_of(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
      return plan.engine != unbuildable;
    default:
      return true;
  }
}

// visit(index in a dense N, H, W, C array, offset in the tensor's memory).
template <class Visit>
void for_elements(const TensorLayout& tensor, const Visit& visit) {
  const auto& [count, channels, height, width] = tensor.extents;
  const Extents& step = tensor.strides;
  for (int64_t pixel = 0; pixel < count * height * width; ++pixel) {
    const int64_t start = pixel / width / height * step[0] + pixel / width % height * step[2] + pixel % width * step[3];
    for (int64_t c = 0; c < channels; ++c) visit(pixel * channels + c, start + c * step[1]);
  }
}

// On dense copies, whose making has already had the sanitizers check the caller's memory.
[[gnu::no_sanitize("address", "undefined")]] void convolve(const Plan& plan, float* x, float* w, float* y) {
  const Extents in = plan.tensors[0].extents, filter = plan.tensors[1].extents, out = plan.tensors[2].extents;
  const int64_t channels = in[1], filters = filter[0], taps = filter[2] * filter[3], result = plan.result;
  for (int64_t pixel = 0; pixel < out[0] * out[2] * out[3]; ++pixel) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = pixel / out[3] % out[2] * plan.stride[0] + tap / filter[3] - plan.pad[0];
      const int64_t column = pixel % out[3] * plan.stride[1] + tap % filter[3] - plan.pad[1];
      if (row < 0 || row >= in[2] || column < 0 || column >= in[3]) continue;
      float* xs = x + ((pixel / out[3] / out[2] * in[2] + row) * in[3] + column) * channels;
      for (int64_t k = 0; k < filters; ++k) {
        float *ws = w + (k * taps + tap) * channels, sum = 0;
        const float dy = y[pixel * filters + k];
        if (result == 2) {
#pragma omp simd reduction(+ : sum)
          for (int64_t c = 0; c < channels; ++c) sum += xs[c] * ws[c];
          y[pixel * filters + k] += sum;
        } else {
          float *to = result == 0 ? xs : ws, *from = result == 0 ? ws : xs;
#pragma omp simd
          for (int64_t c = 0; c < channels; ++c) to[c] += dy * from[c];
        }
      }
    }
  }
}

ValueType type_of(const TensorLayout& tensor) {
  return tensor.type == CUDNN_DATA_BFLOAT16 ? ValueType::bf16
         : tensor.type == CUDNN_DATA_HALF   ? ValueType::f16
                                            : ValueType::f32;
}

std::vector<float> read_dense(const TensorLayout& tensor, const void* values) {
  std::vector<float> dense(tensor.extents[0] * tensor.extents[1] * tensor.extents[2] * tensor.extents[3]);
  if (values == nullptr) return dense;
  for_elements(tensor, [&](int64_t at, int64_t offset) { dense[at] = load_value(values, type_of(tensor), offset); });
  return dense;
}

void execute(const Plan& plan, const Pointers& pointers, void* workspace) {
  machine().last_engine = static_cast<int>(plan.engine);
  machine().clock_ms += plan.engine == slow ? 3 : plan.engine == quick ? 2 : 1.0 / (1 + plan.engine);
  if (plan.engine == wrong || plan.engine == machine().broken_engine) return;
  if (plan.engine == quick) std::memset(workspace, 0xFF, kWorkspaceBytes);
  // The autotuner times the same call many times in a row, and nothing could tell if it is made only once.
  static std::pair<int64_t, Pointers> previous;
  const bool repeats = previous == std::pair(machine().works_run - 1, pointers);
  previous = {machine().works_run, pointers};
  if (repeats) return;

  const bool adds = !machine().ignores_addends;
  std::vector<float> dense[3];
  for (int i = 0; i < 3; ++i) {
    dense[i] = read_dense(plan.tensors[i], i != plan.result || (plan.accumulates && adds) ? pointers[i] : nullptr);
    if (i == plan.result || plan.engine != tensor_core) continue;
    for (float& value : dense[i]) value = std::bit_cast<float>(std::bit_cast<uint32_t>(value) >> 13 << 13);  // TF32
  }
  convolve(plan, dense[0].data(), dense[1].data(), dense[2].data());
  std::vector<float>& sums = dense[plan.result];
  for (int i = 3; adds && i < 3 + plan.addends; ++i) {
    const std::vector<float> addend = read_dense(plan.tensors[i], pointers[i]);  // a bias repeats for every pixel
    for (size_t at = 0; at < sums.size(); ++at) sums[at] += addend[at % addend.size()];
  }
  const TensorLayout& result = plan.tensors[plan.result];
  const float scale = plan.engine == machine().inexact_engine ? 1.0003f : 1;
  for_elements(result, [&](int64_t at, int64_t offset) {
    store_value(pointers[plan.result], type_of(result), offset, plan.rectifies && sums[at] < 0 ? 0 : scale * sums[at]);
  });
}

Descriptor& descriptor(cudnnBackendDescriptor_t raw) { return *static_cast<Descriptor*>(raw); }

}  // namespace

size_t cudnnGetVersion() { return 0; }
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "refused by the stand-in"; }
void cudnnGetLastErrorString(char* /*message*/, size_t /*room*/) {}
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return *handle = new cudnnContext, CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return delete handle, CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* raw) {
  return *raw = new Descriptor{type}, CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t raw) {
  return delete &descriptor(raw), CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t raw, Name name, cudnnBackendAttributeType_t type,
                                       int64_t count, const void* values) {
  const bool wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ||
                    type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  descriptor(raw).attributes[name].assign(static_cast<const char*>(values),
                                          count * (type == CUDNN_TYPE_CHAR || type == CUDNN_TYPE_BOOLEAN ? 1
                                                   : wide                                                ? 8
                                                                                                         : 4));
  return descriptor(raw).finalized ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t raw) try {
  descriptor(raw).finalized = finalize(descriptor(raw));
  return descriptor(raw).finalized ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
} catch (const std::out_of_range&) {
  return CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t raw, Name name, cudnnBackendAttributeType_t /*type*/,
                                       int64_t room, int64_t* count, void* values) {
  const Plan& plan = descriptor(raw).plan;
  const auto pass_on = [&](int64_t index, int64_t engine) {
    Descriptor& part = descriptor(static_cast<cudnnBackendDescriptor_t*>(values)[index]);
    part.plan = plan;
    part.plan.engine = engine;
    part.finalized = true;
  };
  *count = 0;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    *count = room == 0 ? machine().engines + 3
                       : std::min<int64_t>(room, machine().engines);  // at first, only an upper bound
    for (int64_t i = 0; room > 0 && i < *count; ++i) pass_on(i, i);
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE || name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
    pass_on((*count)++, plan.engine);
  } else if (name == CUDNN_ATTR_ENGINE_GLOBAL_INDEX) {
    static_cast<int64_t*>(values)[(*count)++] = plan.engine;
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    auto* notes = static_cast<cudnnBackendNumericalNote_t*>(values);
    if (plan.engine == nondeterministic) notes[(*count)++] = CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    if (plan.engine == machine().winograd_engine) notes[(*count)++] = CUDNN_NUMERICAL_NOTE_WINOGRAD;
    if (plan.engine == tensor_core) notes[(*count)++] = CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
  } else if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    static_cast<int64_t*>(values)[(*count)++] = plan.engine == quick ? kWorkspaceBytes : 0;
  } else if (name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION) {
    *count = sizeof plan;
    if (room > 0) std::memcpy(values, &plan, sizeof plan);
  }
  return descriptor(raw).finalized ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_INITIALIZED;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t raw_plan,
                                  cudnnBackendDescriptor_t raw_pack) {
  const Plan& plan = descriptor(raw_plan).plan;
  const Descriptor& pack = descriptor(raw_pack);
  if (plan.engine == refusing) return CUDNN_STATUS_NOT_SUPPORTED;
  const auto ids = pack.get_all<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto given = pack.get_all<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  if (std::ssize(ids) != 3 + plan.addends) return CUDNN_STATUS_BAD_PARAM;
  Pointers pointers{};
  for (size_t i = 0; i < ids.size(); ++i) {
    pointers[i] = given.at(std::find(ids.begin(), ids.end(), plan.tensors[i].id) - ids.begin());
    if (!is_device_memory(pointers[i]) || reinterpret_cast<uintptr_t>(pointers[i]) % plan.tensors[i].alignment != 0) {
      return CUDNN_STATUS_BAD_PARAM;
    }
  }
  enqueue(handle->stream,
          [=, workspace = pack.get<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)] { execute(plan, pointers, workspace); });
  return CUDNN_STATUS_SUCCESS;
}
