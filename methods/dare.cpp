// DARE and DARE++ (Jeeveswaran, Arani and Zonooz, "Gradual Divergence for Seamless Adaptation", ICML 2024).
//
// Two heads share an encoder. From the second domain on, epochs cycle through three stages: the heads diverge on the
// new pictures, the encoder adapts until they agree again, and everything is refined on the labels. Replayed pictures
// hold both heads to the logits that they had in the middle of their domain. DARE++ evaluates an average of the
// weights.
//
// The authors' code departs from their text in many places; docs/methods.md lists them. Both are here.
#include <cmath>
#include <numbers>

#include "methods/common/averaged_network.h"
#include "methods/common/method.h"
#include "methods/common/reservoir.h"

namespace holdfast {
namespace {

enum class Stage { divergence, adaptation, refinement };
enum class Sampling { irs, reservoir };

struct DareOptions final : MethodOptions {
  Variant variant = Variant::paper;
  int buffer_size = 200, replay_batch_size = 32;
  double alpha = 0, beta = 0, supcon_weight = 0, supcon_temperature = 0;  // see settle()
  double divergence_weight = 0.1, adaptation_weight = 1;
  Sampling sampling = Sampling::irs;
  double irs_sigma = 4;
  std::optional<AverageOptions> average;  // DARE++

  void declare(OptionList& list) override {
    const char* tuned = "the paper's, by --buffer-size";
    MethodOptions::declare(list);
    declare_variant(list, variant);
    declare_buffer_size(list, buffer_size);
    list.add("replay-batch-size", replay_batch_size, "pictures per draw from the memory").at_least(1);
    list.add("alpha", alpha, "weight of the stored-logit term").at_least(0).by_default(tuned);
    list.add("beta", beta, "weight of the stored-label term").at_least(0).by_default(tuned);
    list.add("supcon-weight", supcon_weight, "weight of the second head's term").at_least(0).by_default(tuned);
    list.add("supcon-temperature", supcon_temperature, "of the contrastive loss").above(0).by_default(tuned);
    list.add("divergence-weight", divergence_weight, "of the discrepancy while the heads diverge").at_least(0);
    list.add("adaptation-weight", adaptation_weight, "of the discrepancy while the encoder adapts").at_least(0);
    list.add("sampling", sampling, {"irs", "reservoir"}, "offer the memory batches from mid-domain, or all batches");
    list.add("irs-sigma", irs_sigma, "width of that middle, in epochs")
        .above(0)
        .by_default("0.08 x epochs, at least 1");
    if (average) average->declare(list);
  }

  void settle(OptionList& list, int64_t steps_per_epoch) override {
    // Table 5, iCIFAR-20, for the nearest of its buffer sizes: 50, 100 and 200.
    const int row = buffer_size < 75 ? 0 : buffer_size < 150 ? 1 : 2;
    list.suggest("lr", std::array{0.04, 0.03, 0.06}[row]);
    list.suggest("alpha", std::array{0.3, 0.5, 0.5}[row]);
    list.suggest("beta", std::array{0.1, 0.1, average ? 0.2 : 0.1}[row]);
    list.suggest("supcon-weight", std::array{0.05, 0.08, 0.08}[row]);
    list.suggest("supcon-temperature", std::array{1.2, average ? 1.1 : 1.0, average ? 1.1 : 0.99}[row]);
    list.suggest("irs-sigma", std::max(1.0, 0.08 * epochs));  // 4 at the paper's 50 epochs
    if (average) average->settle(list, steps_per_epoch * epochs);
  }

  std::unique_ptr<Method> build(Context& context) const override;
};

class Dare final : public Method {
 public:
  Dare(Context& context, const DareOptions& options)
      : Method(context, options, /*heads=*/2),
        options_(options),
        published_(options.variant == Variant::published),
        memory_(context, options.buffer_size, net_.architecture()) {
    using Covers = AveragedNetwork::Covers;
    if (options.average) {
      average_.emplace(context, net_, *options.average,
                       published_ ? Covers::parameters : Covers::parameters_and_statistics);
    }
    if (published_)
      context.notice(
          "as in the authors' code, the contrastive loss counts every pair as positive, whatever the labels");
  }

  std::vector<std::string_view> terms() const override {
    return {"ce", "head2", "discrepancy", "replay_ce", "replay_head2", "consistency"};
  }

  std::vector<Epoch> schedule(int domain) const override {
    constexpr std::string_view kNames[] = {"divergence", "adaptation", "refinement"};
    std::vector<Epoch> epochs;
    // A domain always ends on refinement, if need be by one more epoch that has the last one's number.
    for (int i = 0; i < options_.epochs || stage_of(domain, i - 1) != Stage::refinement; ++i) {
      const Stage stage = stage_of(domain, i);
      const double passes = !published_ ? 1 + (domain > 0) : domain == 0 && 3 * i < options_.epochs ? 1 : 3;
      epochs.push_back({std::min(i, options_.epochs - 1), kNames[static_cast<int>(stage)],
                        !published_ && stage == Stage::divergence ? passes / 3 : passes});
    }
    return epochs;
  }

  Loss step(Step& step, const Batch& batch) override {
    const Stage stage = stage_of(context_.position().domain, context_.position().epoch);
    Loss loss;
    const Outputs out =
        published_ ? replay_as_published(step, stage, batch, loss) : replay_as_in_paper(step, batch, loss);

    Tensor trained;
    switch (stage) {
      case Stage::divergence:
        loss.add("discrepancy", -options_.divergence_weight, discrepancy(out.z1, out.z2));
        trained = published_ ? net_.encoder_and_first_head(step) : net_.heads(step);
        break;
      case Stage::adaptation:
        loss.add("discrepancy", options_.adaptation_weight, discrepancy(out.z1, out.z2));
        trained = net_.encoder(step);
        break;
      case Stage::refinement:
        loss.add("ce", 1, label_loss(out.z1, batch));
        if (both_heads_classify()) {
          loss.add("head2", 1, label_loss(out.z2, batch));
        } else {
          loss.add("head2", options_.supcon_weight, contrastive(out.z2, batch.labels));
        }
        trained = net_.parameters(step);
        break;
    }
    sgd_.update(gradient(loss, trained), published_ && context_.position().domain > 0 ? options_.lr / 10 : options_.lr);

    if (context_.random("offer").coin(offer_probability(stage))) memory_.offer(batch, out);
    if (average_) average_->follow(step, net_);
    return loss;
  }

  const ResNet& evaluated() const override { return average_ ? average_->network() : net_; }
  int64_t parameter_count() const override { return net_.parameter_count() * (average_ ? 2 : 1); }

 private:
  Stage stage_of(int domain, int epoch) const {
    return domain == 0 || epoch >= options_.epochs ? Stage::refinement : static_cast<Stage>(epoch % 3);
  }

  // The authors' code takes a contrastive weight of exactly 0 to mean cross-entropy on both heads.
  bool both_heads_classify() const { return published_ && options_.supcon_weight == 0; }

  // Their loss carries the factor temperature / 0.07, and Table 5's weights were tuned with it.
  Tensor contrastive(const Tensor& z, const Tensor& labels) const {
    return supcon(z, published_ ? Tensor() : labels, options_.supcon_temperature, options_.supcon_temperature / 0.07);
  }

  // Each of these two runs the network, adds the terms on replayed pictures, and returns the outputs for the batch.

  // One draw serves every term, from the second domain on.
  Outputs replay_as_in_paper(Step& step, const Batch& batch, Loss& loss) {
    const Replay old = memory_.draw(step, "replay", context_.position().domain > 0 ? options_.replay_batch_size : 0);
    const auto [x, x_old] = context_.augment(batch, old);
    const auto [out, now] = net_.forward(Statistics::batch, x, x_old);
    if (old.size() == 0) return out;
    loss.add("consistency", options_.alpha, logit_row_norm(now.z1, old.z1));
    loss.add("consistency", options_.alpha, logit_row_norm(now.z2, old.z2));
    loss.add("replay_ce", options_.beta, label_loss(now.z1, old));
    loss.add("replay_head2", options_.supcon_weight, contrastive(now.z2, old.labels));
    return out;
  }

  // One draw for the labels and another for the logits, as soon as the memory holds anything.
  Outputs replay_as_published(Step& step, Stage stage, const Batch& batch, Loss& loss) {
    const Replay a = memory_.draw(step, "label replay", options_.replay_batch_size);
    const Replay b = memory_.draw(step, "logit replay", options_.replay_batch_size);
    const auto [x, x_a, x_b] = context_.augment(batch, a, b);
    const auto [out, now_a, now_b] = net_.forward(Statistics::batch, x, x_a, x_b);
    if (a.size() == 0) return out;
    const double alpha = stage == Stage::refinement ? options_.alpha : 1;
    loss.add("replay_ce", options_.beta, label_loss(now_a.z1, a));
    loss.add("replay_head2", both_heads_classify() ? options_.beta : options_.supcon_weight, label_loss(now_a.z2, a));
    loss.add("consistency", alpha, logit_mse(now_b.z1, b.z1));
    loss.add("consistency", alpha, logit_mse(now_b.z2, b.z2));
    if (average_) average_->network().forward(Statistics::batch, x_b);  // only for its running statistics
    return out;
  }

  // Intermediary reservoir sampling: a bell over the epochs, so that stored logits are neither raw nor overfitted.
  double offer_probability(Stage stage) const {
    if (published_ && stage != Stage::refinement) return 0;
    if (options_.sampling == Sampling::reservoir) return 1;
    const int epoch = std::min(context_.position().epoch, options_.epochs - 1);
    const double middle = published_ ? std::floor(options_.epochs / 2.0) : options_.epochs / 2.0;
    const double bell = std::exp(-std::pow((epoch - middle) / options_.irs_sigma, 2) / 2);
    return published_ ? bell : bell / (options_.irs_sigma * std::sqrt(2 * std::numbers::pi));
  }

  DareOptions options_;
  bool published_;
  Reservoir memory_;
  std::optional<AveragedNetwork> average_;
};

std::unique_ptr<Method> DareOptions::build(Context& context) const { return std::make_unique<Dare>(context, *this); }

}  // namespace

std::unique_ptr<MethodOptions> dare_options() { return std::make_unique<DareOptions>(); }

std::unique_ptr<MethodOptions> darepp_options() {
  auto options = std::make_unique<DareOptions>();
  options->average.emplace();
  return options;
}

}  // namespace holdfast
