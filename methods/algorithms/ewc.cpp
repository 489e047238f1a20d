// Elastic weight consolidation (Kirkpatrick et al., 2017) and its online form (Schwarz et al., 2018):
//
//   L = CE + lambda x the sum over anchors of importance (parameters - anchor)^2
//
// At a task's end the parameters become an anchor, and one pass with running statistics measures their importance.
//
//   ewc          keeps every task's. Importance is the mean over batches of the squared gradient, as in Avalanche.
//   online-ewc   keeps the last. Importance is gamma x the old one, plus the mean over images of p(label) x the
//                squared gradient, as in Mammoth, which however overwrites the running statistics in that pass.
#include "engine/ops/gradient_ops.h"
#include "methods/core/method.h"

namespace holdfast {
namespace {

struct EwcOptions : MethodOptions {
  bool online;
  double lambda = 10, gamma = 1;
  bool limits_importance = true;

  explicit EwcOptions(bool is_online) : online(is_online) { lr = 0.03; }

  void declare(OptionList& list) {
    MethodOptions::declare(list);
    list.add("lambda", lambda, "weight of the penalty").at_least(0);
    if (online) list.add("gamma", gamma, "what each task keeps of the earlier importance").at_least(0);
    list.add("limit-importance", limits_importance, {"off", "on"}, "so that the penalty cannot make SGD diverge")
        .by_default("on; outside `tuned`, off if --lambda is given");
  }
  void resolve_defaults(OptionList& list, int64_t /*steps_per_epoch*/) const {
    if (variant != Variant::tuned && list.given("lambda")) list.suggest("limit-importance", "off");
  }
};

class Ewc final : public Method {
 public:
  Ewc(Context& context, const EwcOptions& options) : Method(context, options), options_(options) {}

  std::vector<std::string_view> terms() const override { return {"ce", "penalty"}; }

  Loss step(Step& step, const Batch& batch) override {
    const Tensor parameters = net_.parameters(step), ce = cross_entropy_on(batch);
    Tensor g = gradient(ce, parameters).dense(), penalty = full(step, {}, 0);
    for (const Anchor& anchor : anchors_) {
      const Penalized pulled =
          penalize(g, parameters, step.tensor(anchor.parameters), step.tensor(anchor.importance), options_.lambda);
      g = pulled.gradient;
      penalty = penalty + pulled.penalty;
    }
    update(Gradient::whole(parameters, g));
    return Loss().add("ce", 1, ce).add("penalty", options_.lambda, penalty);
  }

  void end_task() override {
    if (!options_.online || anchors_.empty()) anchors_.push_back({per_parameter_state(), per_parameter_state()});
    const Anchor& anchor = anchors_.back();
    Step& first = context_.begin_closing_step();
    assign(first.tensor(anchor.parameters), net_.parameters(first));
    assign(first.tensor(anchor.importance), options_.gamma * first.tensor(anchor.importance));
    context_.executor().submit();

    const std::vector<int32_t> rows = context_.shuffled_rows();
    const size_t size = options_.online ? 1 : options_.batch_size;
    const double share = 1 / static_cast<double>(ceil_div(rows.size(), size));
    for (size_t row = 0; row < rows.size(); row += size) {
      Step& step = context_.begin_closing_step();
      const Batch batch =
          context_.images().batch(step, std::span(rows).subspan(row, std::min(size, rows.size() - row)));
      const auto [out] = net_.forward(Statistics::running, context_.augment(batch)[0]);
      const Tensor ce = cross_entropy(out.z1, batch.labels), g = gradient(ce, net_.parameters(step)).dense();
      add_product(step.tensor(anchor.importance),
                  options_.online ? step.scalar(share) * exp(-1 * ce) : step.scalar(share), g, g);
      context_.executor().submit();
    }
    if (options_.limits_importance && options_.lambda > 0) keep_stable();
  }

 private:
  void visit_state(State& state) override {
    size_t count = anchors_.size();
    state.number("anchors", count, {0, context_.position().task + 2});
    for (size_t i = 0; i < count; ++i) {
      if (i == anchors_.size()) anchors_.push_back({per_parameter_state(), per_parameter_state()});
      state.per_parameter("anchor" + std::to_string(i), anchors_[i].parameters, net_);
      state.per_parameter("importance" + std::to_string(i), anchors_[i].importance, net_);
    }
  }

  // Once a parameter's importances add up to (1 + momentum) / (lr lambda), SGD overshoots its anchors by more at every
  // step, and the run ends in NaN. The newest importance is cut so that the sum stays within a quarter of that.
  void keep_stable() {
    Step& step = context_.begin_closing_step();
    const Tensor newest = step.tensor(anchors_.back().importance);
    Tensor room = full(step, newest.shape(), 0.25 * (1 + options_.momentum) / (options_.lr * options_.lambda));
    for (size_t i = 0; i + 1 < anchors_.size(); ++i) room = relu(room - step.tensor(anchors_[i].importance));
    const Tensor is_over = is_positive(newest - room);
    assign(newest, is_over * room + (-1 * is_over + 1) * newest);
    context_.executor().submit();
  }

  struct Anchor {
    Buffer parameters, importance;
  };

  EwcOptions options_;
  std::vector<Anchor> anchors_;
};

}  // namespace

MethodRecipe ewc_recipe() { return recipe_for<Ewc>(EwcOptions(/*is_online=*/false)); }
MethodRecipe online_ewc_recipe() { return recipe_for<Ewc>(EwcOptions(/*is_online=*/true)); }

}  // namespace holdfast
