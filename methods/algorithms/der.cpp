// Dark experience replay (Buzzega et al., 2020): replayed images are held to the logits that they had when they were
// stored. DER++ also replays labels, on a second draw.
//
//   L = CE(f(x), y) + alpha MSE(f(x'), z') + beta CE(f(x''), y'')
#include <cmath>

#include "methods/core/method.h"
#include "methods/core/reservoir.h"

namespace holdfast {
namespace {

struct DerOptions : ReplayOptions {
  bool replays_labels;
  double alpha, beta = 0.1;
  SamplingOptions sampling{.intermediary = false};

  explicit DerOptions(bool plus_plus) : replays_labels(plus_plus), alpha(plus_plus ? 0.2 : 0.3) { lr = 0.03; }

  void declare(OptionList& list) {
    ReplayOptions::declare(list);
    list.add("alpha", alpha, "weight of the term on logits").at_least(0);
    if (replays_labels) list.add("beta", beta, "weight of the stored-label term").at_least(0);
    sampling.declare(list);
  }
  void resolve_defaults(OptionList& list, int64_t /*steps_per_epoch*/) const {
    SamplingOptions::resolve_defaults(list, epochs);
  }
};

class Der final : public Method {
 public:
  Der(Context& context, const DerOptions& options)
      : Method(context, options), options_(options), memory_(context, options.buffer_size, net_.architecture()) {}

  std::vector<std::string_view> terms() const override { return {"ce", "consistency", "replay_ce"}; }

  Loss step(Step& step, const Batch& batch) override {
    const Replay a = memory_.draw(step, "logit replay", options_.replay_batch_size);
    const Replay b = memory_.draw(step, "label replay", options_.replays_labels ? options_.replay_batch_size : 0);
    const auto [x, x_a, x_b] = context_.augment(batch, a, b);
    const auto [out, now_a, now_b] = forward(net_, x, x_a, x_b);

    Loss loss;
    loss.add("ce", 1, label_loss(out.z1, batch.labels));
    if (a.size() > 0) loss.add("consistency", options_.alpha, logit_mse(now_a.z1, a.z1));
    if (b.size() > 0) loss.add("replay_ce", options_.beta, label_loss(now_b.z1, b.labels));
    update(gradient(loss, net_.parameters(step)));

    const double chance = options_.sampling.bell(context_.position().epoch - std::floor(options_.epochs / 2.0));
    if (context_.random("offer").coin(chance)) memory_.offer(batch, out);
    return loss;
  }

 private:
  void visit_state(State& state) override { memory_.visit_state(state); }

  DerOptions options_;
  Reservoir memory_;
};

}  // namespace

MethodRecipe der_recipe() { return recipe_for<Der>(DerOptions(/*plus_plus=*/false)); }
MethodRecipe derpp_recipe() { return recipe_for<Der>(DerOptions(/*plus_plus=*/true)); }

}  // namespace holdfast
