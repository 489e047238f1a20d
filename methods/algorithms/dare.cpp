// DARE and DARE++ (Jeeveswaran, Arani and Zonooz, "Gradual Divergence for Seamless Adaptation", ICML 2024).
//
// Two heads share an encoder. From the second task on, epochs cycle through three stages: the heads diverge on the
// new images, the encoder adapts until they agree again, and everything is refined on the labels. Replayed images
// hold both heads to the logits that they had in the middle of their task. DARE++ evaluates an average of the
// weights.
//
// The authors' code departs from their text in many places, and `tuned` in a few; docs/methods.md lists them.
#include <cmath>
#include <numbers>

#include "methods/core/ema_model.h"
#include "methods/core/method.h"
#include "methods/core/reservoir.h"

namespace holdfast {
namespace {

enum class Stage { divergence, adaptation, refinement };
// The paper's ablations leave out one loss: refinement's, divergence's, replay's or adaptation's.
enum class Without { none, l1, l2, l3, l4 };

// Table 5's values for iCIFAR-20 and a buffer of 200.
struct DareOptions : ReplayOptions {
  double alpha = 0.5, beta = 0.1, supcon_weight = 0.08, supcon_temperature = 0.99;
  double divergence_weight = 0.1, adaptation_weight = 1;
  SamplingOptions sampling{.intermediary = true};
  Without without = Without::none;
  std::optional<EmaOptions> average;  // DARE++

  DareOptions() { has_published_variant = true; }

  void declare(OptionList& list) {
    ReplayOptions::declare(list);
    list.add("alpha", alpha, "weight of the term on logits").at_least(0);
    list.add("beta", beta, "weight of the stored-label term").at_least(0);
    list.add("supcon-weight", supcon_weight, "weight of the second head's term").at_least(0);
    list.add("supcon-temperature", supcon_temperature, "of the contrastive loss").above(0);
    list.add("divergence-weight", divergence_weight, "of the discrepancy while the heads diverge").at_least(0);
    list.add("adaptation-weight", adaptation_weight, "of the discrepancy while the encoder adapts").at_least(0);
    list.add("without", without, {"none", "L1", "L2", "L3", "L4"},
             "leave out the loss of refinement, divergence, replay or adaptation");
    sampling.declare(list);
    if (average) average->declare(list);
  }

  void resolve_defaults(OptionList& list, int64_t steps_per_epoch) const {
    SamplingOptions::resolve_defaults(list, epochs);
    if (average) average->resolve_defaults(list, steps_per_epoch * epochs);
  }
};

class Dare final : public Method {
 public:
  Dare(Context& context, const DareOptions& options)
      : Method(context, options, /*heads=*/2),
        options_(options),
        published_(options.variant == Variant::published),
        memory_(context, options.buffer_size, net_.architecture()) {
    if (options.average) average_.emplace(context, net_, *options.average, published_ && options.replays(context));
    if (published_)
      context.notice(
          "as in the authors' code, the contrastive loss counts every pair as positive, whatever the labels");
  }

  std::vector<std::string_view> terms() const override {
    return {"ce", "head2", "discrepancy", "replay_ce", "replay_head2", "consistency"};
  }

  std::vector<Epoch> schedule(int task) const override {
    constexpr std::string_view kNames[] = {"divergence", "adaptation", "refinement"};
    std::vector<Epoch> epochs;
    // A task always ends on refinement, if need be by one more epoch that has the last one's number.
    for (int i = 0; i < options_.epochs || stage_of(task, i - 1) != Stage::refinement; ++i) {
      const Stage stage = stage_of(task, i);
      const double passes = !published_ ? 1 + (task > 0) : task == 0 && 3 * i < options_.epochs ? 1 : 3;
      epochs.push_back({std::min(i, options_.epochs - 1), kNames[static_cast<int>(stage)],
                        is(Variant::paper) && stage == Stage::divergence ? passes / 3 : passes});
    }
    return epochs;
  }

  Loss step(Step& step, const Batch& batch) override {
    const Stage stage = stage_of(context_.position().task, context_.position().epoch);
    Loss loss;
    const Outputs out =
        published_ ? replay_as_published(step, stage, batch, loss) : replay_as_in_paper(step, batch, loss);

    if (is(Variant::tuned)) {
      // A short run cannot spare two epochs in three, so refinement never pauses. The discrepancy is added to it, and
      // still moves only the part that its stage trains.
      add_refinement(out, batch, loss);
      const Loss refinement = loss;
      add_discrepancy(stage, out, loss);
      const Gradient of_heads = gradient(stage == Stage::divergence ? loss : refinement, net_.heads(step));
      update(gradient(stage == Stage::adaptation ? loss : refinement, net_.encoder(step)));
      update(of_heads);
    } else {
      stage == Stage::refinement ? add_refinement(out, batch, loss) : add_discrepancy(stage, out, loss);
      const bool is_slowed = published_ && context_.position().task > 0;
      optimizer_->update(gradient(loss, trained_in(stage, step)), is_slowed ? rate() / 10 : rate());
    }

    if (context_.random("offer").coin(offer_probability(stage))) memory_.offer(batch, out);
    if (average_) average_->ema_update(step, net_);
    return loss;
  }

  const Model& evaluated() const override { return average_ ? average_->network() : net_; }
  int64_t parameter_count() const override { return net_.parameter_count() * (average_ ? 2 : 1); }

 private:
  void visit_state(State& state) override {
    memory_.visit_state(state);
    if (average_) average_->visit_state(state);
  }

  // `tuned` needs no closing epoch: its last one is refinement, in place of the stage that was due.
  Stage stage_of(int task, int epoch) const {
    const int cycling_epochs = is(Variant::tuned) ? options_.epochs - 1 : options_.epochs;
    return task == 0 || epoch >= cycling_epochs ? Stage::refinement : static_cast<Stage>(epoch % 3);
  }

  Tensor trained_in(Stage stage, Step& step) const {
    if (stage == Stage::divergence) return published_ ? net_.encoder_and_first_head(step) : net_.heads(step);
    return stage == Stage::adaptation ? net_.encoder(step) : net_.parameters(step);
  }

  // The authors' code takes a contrastive weight of exactly 0 to mean cross-entropy on both heads.
  bool both_heads_classify() const { return published_ && options_.supcon_weight == 0; }

  // Their loss carries the factor temperature / 0.07, and Table 5's weights were tuned with it.
  Tensor contrastive(const Tensor& z, const Tensor& labels) const {
    return supcon(z, published_ ? Tensor() : labels, options_.supcon_temperature, options_.supcon_temperature / 0.07);
  }

  void add_refinement(const Outputs& out, const Batch& batch, Loss& loss) const {
    if (options_.without == Without::l1 && context_.position().task > 0) return;
    loss.add("ce", 1, label_loss(out.z1, batch.labels));
    if (both_heads_classify()) {
      loss.add("head2", 1, label_loss(out.z2, batch.labels));
    } else {
      loss.add("head2", options_.supcon_weight, contrastive(out.z2, batch.labels));
    }
  }

  void add_discrepancy(Stage stage, const Outputs& out, Loss& loss) const {
    if (stage == Stage::divergence && options_.without != Without::l2) {
      loss.add("discrepancy", -options_.divergence_weight, discrepancy(out.z1, out.z2));
    } else if (stage == Stage::adaptation && options_.without != Without::l4) {
      loss.add("discrepancy", options_.adaptation_weight, discrepancy(out.z1, out.z2));
    }
  }

  // Each of these two runs the network, adds the terms on replayed images, and returns the outputs for the batch.

  // One draw serves every term, from the second task on.
  Outputs replay_as_in_paper(Step& step, const Batch& batch, Loss& loss) {
    const bool replays = context_.position().task > 0 && options_.without != Without::l3;
    const Replay old = memory_.draw(step, "replay", replays ? options_.replay_batch_size : 0);
    const auto [x, x_old] = context_.augment(batch, old);
    const auto [out, now] = forward(net_, x, x_old);
    if (old.size() == 0) return out;
    const auto distance = [&](const Tensor& z, const Target& stored) {
      return is(Variant::tuned) ? logit_mse(z, stored) : logit_row_norm(z, stored);
    };
    loss.add("consistency", options_.alpha, distance(now.z1, old.z1));
    loss.add("consistency", options_.alpha, distance(now.z2, old.z2));
    loss.add("replay_ce", options_.beta, label_loss(now.z1, old.labels));
    loss.add("replay_head2", options_.supcon_weight, contrastive(now.z2, old.labels));
    return out;
  }

  // One draw for the labels and another for the logits, as soon as the memory holds anything.
  Outputs replay_as_published(Step& step, Stage stage, const Batch& batch, Loss& loss) {
    const Replay a = memory_.draw(step, "label replay", options_.replay_batch_size);
    const Replay b = memory_.draw(step, "logit replay", options_.replay_batch_size);
    const auto [x, x_a, x_b] = context_.augment(batch, a, b);
    if (average_ && b.size() > 0) forward(average_->network(), x_b);  // for its running statistics
    if (options_.without == Without::l3) return forward(net_, x)[0];
    const auto [out, now_a, now_b] = forward(net_, x, x_a, x_b);
    if (a.size() == 0) return out;
    const double alpha = stage == Stage::refinement ? options_.alpha : 1;
    loss.add("replay_ce", options_.beta, label_loss(now_a.z1, a.labels));
    loss.add("replay_head2", both_heads_classify() ? options_.beta : options_.supcon_weight,
             label_loss(now_a.z2, a.labels));
    loss.add("consistency", alpha, logit_mse(now_b.z1, b.z1));
    loss.add("consistency", alpha, logit_mse(now_b.z2, b.z2));
    return out;
  }

  // The code's bell peaks at 1, and counts only in refinement. The paper's is a normal density, which can pass over
  // all the batches of a small task. In `tuned`, the middle epoch offers every one.
  double offer_probability(Stage stage) const {
    const SamplingOptions& sampling = options_.sampling;
    const int epoch = std::min(context_.position().epoch, options_.epochs - 1), middle = options_.epochs / 2;
    if (published_ && stage != Stage::refinement) return 0;
    if (!is(Variant::paper)) return sampling.bell(epoch - middle);
    if (!sampling.intermediary) return 1;
    return sampling.bell(epoch - options_.epochs / 2.0) / (sampling.sigma * std::sqrt(2 * std::numbers::pi));
  }

  DareOptions options_;
  bool published_;
  Reservoir memory_;
  std::optional<EmaModel> average_;
};

}  // namespace

MethodRecipe dare_recipe() { return recipe_for<Dare>(DareOptions()); }

MethodRecipe darepp_recipe() {
  DareOptions defaults;
  defaults.beta = 0.2;
  defaults.supcon_temperature = 1.1;
  defaults.average.emplace();
  return recipe_for<Dare>(defaults);
}

}  // namespace holdfast
