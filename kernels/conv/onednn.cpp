// Activations stay NHWC. Weights are re-laid (and narrowed to bf16) in the workspace on every call, so they cannot go
// stale. Serves oneDNN 2 and 3.
#include "kernels/conv/onednn.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <map>

#include "kernels/backend/host/host_memory.h"
#include "kernels/base/error.h"

namespace holdfast::kernels {
namespace {

using Memory = dnnl::memory;

struct Plan {
  dnnl::primitive convolution, reorder;
  Memory x, y, plain_weights, blocked_weights, scratchpad;
  std::unordered_map<int, Memory> arguments, reorder_arguments;
  size_t scratchpad_offset, workspace_bytes;
  std::shared_ptr<std::byte> own_workspace;
};

// oneDNN 2 wraps an operation's arguments in a `desc`; 3 takes them directly.
template <class Primitive, class... Arguments>
auto describe(const dnnl::engine& engine, const auto& hint, const Arguments&... arguments) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  const auto with_hint = [&](const auto&... forward) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine, arguments..., forward..., attributes);
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes, engine, forward...);
#endif
  };
  return std::apply(with_hint, hint);
}

Plan make_plan(const dnnl::engine& engine, const ConvolutionTask& task) {
  using Tag = Memory::format_tag;
  const ConvolutionShape& shape = task.shape;
  const auto f32 = Memory::data_type::f32, type = shape.dtype == DType::bf16 ? Memory::data_type::bf16 : f32;
  const Memory::dims filter{shape.out_channels, shape.in_channels, shape.kernel, shape.kernel};
  const Memory::dims stride{shape.stride, shape.stride}, pad{shape.pad(), shape.pad()};
  const Memory::desc x({shape.batch, shape.in_channels, shape.height, shape.width}, type, Tag::nhwc);
  const Memory::desc y({shape.batch, shape.out_channels, shape.out_height(), shape.out_width()}, type, Tag::nhwc);
  const Memory::desc w(filter, type, Tag::any), dw(filter, f32, Tag::any);
  const auto direct = dnnl::algorithm::convolution_direct;
  const auto unbound = [&](const Memory::desc& layout) { return Memory(layout, engine, DNNL_MEMORY_NONE); };

  Plan plan;
  plan.x = unbound(x);
  plan.y = unbound(y);
  plan.plain_weights = unbound({filter, f32, Tag::ohwi});
  const auto adopt = [&](const auto& chosen, const Memory::desc& weights, int x_role, int w_role, int y_role) {
    plan.convolution = dnnl::primitive(chosen);
    plan.blocked_weights = unbound(weights);
    plan.scratchpad = unbound(chosen.scratchpad_desc());
    plan.arguments = {
        {x_role, plan.x}, {w_role, plan.blocked_weights}, {y_role, plan.y}, {DNNL_ARG_SCRATCHPAD, plan.scratchpad}};
    plan.scratchpad_offset = round_up(weights.get_size(), 256);
    plan.workspace_bytes = plan.scratchpad_offset + chosen.scratchpad_desc().get_size();
  };
  const auto forward = describe<dnnl::convolution_forward>(engine, std::tuple(), dnnl::prop_kind::forward_training,
                                                           direct, x, w, y, stride, pad, pad);
  if (task.pass == ConvolutionPass::forward) {
    adopt(forward, forward.weights_desc(), DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST);
  } else if (task.pass == ConvolutionPass::data_gradient) {
    const auto chosen =
        describe<dnnl::convolution_backward_data>(engine, std::tuple(forward), direct, x, w, y, stride, pad, pad);
    adopt(chosen, chosen.weights_desc(), DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST);
  } else {
    const auto chosen =
        describe<dnnl::convolution_backward_weights>(engine, std::tuple(forward), direct, x, dw, y, stride, pad, pad);
    adopt(chosen, chosen.diff_weights_desc(), DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST);
  }

  Memory from = plan.plain_weights, to = plan.blocked_weights;
  if (task.pass == ConvolutionPass::weight_gradient) std::swap(from, to);
  plan.reorder = dnnl::reorder(from, to);
  plan.reorder_arguments = {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}};
  return plan;
}

bool may_use(dnnl::cpu_isa instructions) {
  const auto wanted = static_cast<unsigned>(instructions);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

class Library final : public OneDnn {
 public:
  std::string version() const override {
    return fmt::format("{}.{}.{}", dnnl::version()->major, dnnl::version()->minor, dnnl::version()->patch);
  }

  bool has_bf16() const override { return may_use(dnnl::cpu_isa::avx512_core_bf16); }
  bool has_amx() const override { return may_use(dnnl::cpu_isa::avx512_core_amx); }

  size_t prepare(const ConvolutionTask& task) override {
    return workspace_bytes_.try_emplace(task, plan_for(task).workspace_bytes).first->second;
  }

  void run(const Convolution& convolution, std::byte* workspace) override {
    Plan& plan = plan_for(convolution.task);
    if (plan.workspace_bytes > workspace_bytes_.at(convolution.task)) {  // it was prepared for another group
      if (!plan.own_workspace) {
        plan.own_workspace = allocate_host(plan.workspace_bytes, {"a convolution", "lower --batch-size or --threads"});
      }
      workspace = plan.own_workspace.get();
    }
    const auto [x, w, y] = convolution.operands();
    plan.x.set_data_handle(x);
    plan.y.set_data_handle(y);
    plan.plain_weights.set_data_handle(w);
    plan.blocked_weights.set_data_handle(workspace);
    plan.scratchpad.set_data_handle(workspace + plan.scratchpad_offset);

    const bool writes_weights = convolution.task.pass == ConvolutionPass::weight_gradient;
    if (!writes_weights) plan.reorder.execute(stream_, plan.reorder_arguments);
    plan.convolution.execute(stream_, plan.arguments);
    if (writes_weights) plan.reorder.execute(stream_, plan.reorder_arguments);
    stream_.wait();
  }

 private:
  // A plan divides its work among a fixed number of threads.
  Plan& plan_for(const ConvolutionTask& task) try {
    const std::pair key(task, omp_get_max_threads());
    auto found = plans_.find(key);
    if (found == plans_.end()) found = plans_.emplace(key, make_plan(engine_, task)).first;
    return found->second;
  } catch (const dnnl::error& error) {
    fail(ErrorKind::device, "oneDNN cannot run the convolution {}: {}", name_of(task), error.what());
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<std::pair<ConvolutionTask, int>, Plan> plans_;
  std::map<ConvolutionTask, size_t> workspace_bytes_;
};

}  // namespace

std::unique_ptr<OneDnn> open_onednn() { return std::make_unique<Library>(); }

}  // namespace holdfast::kernels
