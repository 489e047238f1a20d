// ER-ACE (Caccia et al., "New Insights on Reducing Abrupt Representation Change in Online Continual Learning", ICLR
// 2022): experience replay with an asymmetric cross-entropy. New images compete only among the classes in their batch,
// so they never push the old classes down. Replayed images, over all classes so far, set the two against each other.
//
//   L = CE(f(x), y; the batch's classes) + CE(f(x'), y'; the classes so far)
//
// `tuned` leaves only the old classes out of the first term, and none out of the second. So a small batch still
// teaches all of its task, and a domain that has every class is plain replay.
#include "methods/core/method.h"
#include "methods/core/reservoir.h"
#include "methods/core/seen_classes.h"

namespace holdfast {
namespace {

// z, with the classes that do not compete so low that a softmax gives them nothing.
template <class Competes>
Tensor among(const Tensor& z, const Competes& competes) {
  return z + z.step().input<float>(z.shape()[1], [&](int64_t output) { return competes(output) ? 0.0f : -1e9f; });
}

class ErAce final : public Method {
 public:
  ErAce(Context& context, const ReplayOptions& options)
      : Method(context, options),
        options_(options),
        classes_(context),
        memory_(context, options.buffer_size, kNoLogits) {}

  std::vector<std::string_view> terms() const override { return {"ce", "replay_ce"}; }
  double step_cost(int /*task*/) const override { return 2; }

  void begin_task() override {
    Method::begin_task();
    classes_.begin_task();
  }

  Loss step(Step& step, const Batch& batch) override {
    const Replay old = memory_.draw(step, "replay", options_.replay_batch_size);
    const auto [x, x_old] = context_.augment(batch, old);
    const auto [out, replayed] = forward(net_, x, x_old);

    const auto for_new = [&](int64_t output) {
      if (is(Variant::tuned)) return !classes_.is_old(output);
      return std::ranges::count(step.host_values<int32_t>(batch.labels), output) > 0;
    };
    const auto for_replayed = [&](int64_t output) { return is(Variant::tuned) || classes_.is_seen(output); };
    Loss loss;
    loss.add("ce", 1, label_loss(among(out.z1, for_new), batch.labels));
    if (old.size() > 0) loss.add("replay_ce", 1, label_loss(among(replayed.z1, for_replayed), old.labels));
    update(gradient(loss, net_.parameters(step)));
    memory_.offer(batch);
    return loss;
  }

 private:
  void visit_state(State& state) override {
    classes_.visit_state(state);
    memory_.visit_state(state);
  }

  ReplayOptions options_;
  SeenClasses classes_;
  Reservoir memory_;
};

}  // namespace

MethodRecipe er_ace_recipe() {
  ReplayOptions defaults;
  defaults.lr = 0.1;
  return recipe_for<ErAce>(defaults);
}

}  // namespace holdfast
