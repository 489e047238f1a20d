// CLS-ER (Arani, Sarfraz and Zonooz, 2022): a stable and a plastic average of the network teach it the replayed
// images. For each image, the one that is surer of the label gives the target u. The stable average is evaluated.
//
//   L = lambda MSE(f(x'), u) + CE(f([x; x']), [y; y'])
#include "methods/core/ema_model.h"
#include "methods/core/method.h"
#include "methods/core/reservoir.h"

namespace holdfast {
namespace {

struct ClsErOptions : ReplayOptions {
  double lambda = 0.1;
  EmaOptions stable, plastic{.prefix = "plastic-", .speed = 3};

  ClsErOptions() { lr = 0.05; }

  void declare(OptionList& list) {
    ReplayOptions::declare(list);
    list.add("lambda", lambda, "weight of the term on the averages' logits").at_least(0);
    stable.declare(list);
    plastic.declare(list);
  }
  void resolve_defaults(OptionList& list, int64_t steps_per_epoch) const {
    stable.resolve_defaults(list, steps_per_epoch * epochs);
    plastic.resolve_defaults(list, steps_per_epoch * epochs);
  }
};

class ClsEr final : public Method {
 public:
  ClsEr(Context& context, const ClsErOptions& options)
      : Method(context, options),
        options_(options),
        memory_(context, options.buffer_size, kNoLogits),
        stable_(context, net_, options.stable, options.replays(context)),
        plastic_(context, net_, options.plastic, options.replays(context)) {}

  std::vector<std::string_view> terms() const override { return {"ce", "consistency"}; }

  Loss step(Step& step, const Batch& batch) override {
    const Replay old = memory_.draw(step, "replay", options_.replay_batch_size);
    const auto [x, x_old] = context_.augment(batch, old);
    const auto [now, both] = replayed_and_both(x, x_old);

    Loss loss;
    loss.add("ce", 1, label_loss(both.z1, joined_labels(batch, old)));
    if (old.size() > 0) {
      const Tensor stable = forward(stable_.network(), x_old)[0].z1;
      const Tensor plastic = forward(plastic_.network(), x_old)[0].z1;
      const Tensor stable_is_surer = is_positive(pick(log_softmax(stable) - log_softmax(plastic), old.labels));
      const Target u = context_.average_target(plastic + stable_is_surer * (stable - plastic));
      loss.add("consistency", options_.lambda, logit_mse(now.z1, u));
    }
    update(gradient(loss, net_.parameters(step)));

    memory_.offer(batch);
    plastic_.ema_update(step, net_);
    stable_.ema_update(step, net_);
    return loss;
  }

  const Model& evaluated() const override { return stable_.network(); }
  int64_t parameter_count() const override { return 3 * net_.parameter_count(); }

 private:
  // The paper gives the replayed images a pass of their own, besides the common one.
  std::array<Outputs, 2> replayed_and_both(const Tensor& x, const Tensor& x_old) const {
    if (!is(Variant::tuned)) return forward(net_, x_old, concat({x, x_old}));
    const auto [both] = forward(net_, concat({x, x_old}));
    return {both.slice({x.rows(), x.rows() + x_old.rows()}), both};
  }

  void visit_state(State& state) override {
    memory_.visit_state(state);
    stable_.visit_state(state);
    plastic_.visit_state(state);
  }

  ClsErOptions options_;
  Reservoir memory_;
  EmaModel stable_, plastic_;
};

}  // namespace

MethodRecipe cls_er_recipe() { return recipe_for<ClsEr>(ClsErOptions()); }

}  // namespace holdfast
