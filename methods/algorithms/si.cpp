// Synaptic intelligence (Zenke, Poole and Ganguli, 2017), as in Mammoth:
//
//   L = CE + lambda x the sum of importance (parameters - anchor)^2,   each element of its gradient clamped to +-1
//
// A parameter's credit is how far its steps have lowered CE in this task. At the task's end its importance grows by
// credit / (its displacement^2 + xi), and the parameters become the anchor.
#include "engine/ops/gradient_ops.h"
#include "methods/core/method.h"

namespace holdfast {
namespace {

struct SiOptions : MethodOptions {
  double lambda = 1, xi = 0.9;

  SiOptions() { lr = 0.03; }

  void declare(OptionList& list) {
    MethodOptions::declare(list);
    list.add("lambda", lambda, "weight of the penalty").at_least(0);
    list.add("xi", xi, "damps the importance of parameters that hardly moved").above(0);
  }
};

class Si final : public Method {
 public:
  Si(Context& context, const SiOptions& options) : Method(context, options), options_(options) {
    Step& step = context.executor().begin();
    assign(step.tensor(anchor_), net_.parameters(step));
    context.executor().submit();
  }

  std::vector<std::string_view> terms() const override { return {"ce", "penalty"}; }

  Loss step(Step& step, const Batch& batch) override {
    const Tensor parameters = net_.parameters(step), ce = cross_entropy_on(batch), g = gradient(ce, parameters).dense();
    const auto [penalty, total] =
        penalize(g, parameters, step.tensor(anchor_), step.tensor(importance_), options_.lambda, /*limit=*/1);
    optimizer_->update(Gradient::whole(parameters, total), rate(), Optimizer::Leaves::direction);
    add_product(step.tensor(credit_), step.scalar(rate()), g, total);
    return Loss().add("ce", 1, ce).add("penalty", options_.lambda, penalty);
  }

  void end_task() override {
    Step& step = context_.begin_closing_step();
    const Tensor parameters = net_.parameters(step), moved = parameters - step.tensor(anchor_);
    assign(step.tensor(importance_), step.tensor(importance_) + step.tensor(credit_) / (moved * moved + options_.xi));
    assign(step.tensor(anchor_), parameters);
    context_.executor().submit();
    credit_.clear();
  }

 private:
  void visit_state(State& state) override {
    state.per_parameter("anchor", anchor_, net_);
    state.per_parameter("importance", importance_, net_);
    state.per_parameter("credit", credit_, net_);
  }

  SiOptions options_;
  Buffer anchor_ = per_parameter_state(), importance_ = per_parameter_state(), credit_ = per_parameter_state();
};

}  // namespace

MethodRecipe si_recipe() { return recipe_for<Si>(SiOptions()); }

}  // namespace holdfast
