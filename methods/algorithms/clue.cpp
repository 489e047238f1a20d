// CLUE (Cai, Liu, Yu and Guo, "Consolidating Learned and Undergoing Experience in Domain-Incremental Classification",
// ACCV 2022). From the second task on,
//
//   L = CE(new images) + lambda_net KL(previous network, this one; new images)
//                        + lambda_data |logits - stored logits|^2 over the whole memory
//
// The authors' code departs from their text in several places, and so does `tuned`; docs/methods.md lists them.
#include "methods/core/method.h"
#include "methods/core/quota_memory.h"

namespace holdfast {
namespace {

struct ClueOptions : MethodOptions {
  int buffer_size = 200;
  bool replays_labels = false;  // the ablation of Table 2
  double lambda_net = 0.8, lambda_data = 0.1, beta = 0, temperature = 2;

  // The paper's values for Digits.
  ClueOptions() {
    epochs = 20;
    batch_size = 128;
    lr = 0.01;
    momentum = 0.9;
    has_published_variant = true;
  }

  void declare(OptionList& list) {
    MethodOptions::declare(list);
    declare_buffer_size(list, buffer_size);
    list.add("lambda-net", lambda_net, "weight of distillation from the previous network").at_least(0);
    list.add("lambda-data", lambda_data, "weight of the stored-logit term").at_least(0);
    list.add("beta", beta, "weight of the stored-label term").at_least(0);
    list.add("temperature", temperature, "of the distillation").above(0);
    list.add("data-loss", replays_labels, {"mse", "ce"}, "hold the memory to its logits, or to its labels");
  }
};

class Clue final : public Method {
 public:
  Clue(Context& context, const ClueOptions& options)
      : Method(context, options),
        options_(options),
        published_(options.variant == Variant::published),
        memory_(context, options.buffer_size, net_.architecture()) {
    if (options.lambda_net > 0) teacher_ = net_.clone();
  }

  std::vector<std::string_view> terms() const override {
    if (options_.beta == 0) return {"ce", "network", "data"};
    return {"ce", "network", "data", "replay_ce"};
  }

  double step_cost(int task) const override {
    const double passes = 1.0 * options_.buffer_size / options_.batch_size;
    return task == 0 ? 1 : 1.3 + (is(Variant::tuned) ? std::min(passes, 1.0) : passes);
  }

  Loss step(Step& step, const Batch& batch) override {
    // The whole memory in passes of its own is slow, and leaves the running statistics to the old tasks. `tuned`
    // draws one batch from it, which shares a pass with the new images.
    const bool draws = is(Variant::tuned);
    const Replay old =
        draws ? memory_.draw(step, "replay", options_.batch_size) : memory_.slots().read(step, "sweep", sweep());
    const auto [x, x_old] = context_.augment(batch, old);
    const auto [out, now] =
        draws ? forward(net_, x, x_old) : net_.forward(statistics(), x, Pass(x_old, options_.batch_size));

    Loss loss;
    loss.add("ce", 1, label_loss(out.z1, batch.labels));
    if (old.size() > 0 && options_.replays_labels) {
      loss.add("data", options_.lambda_data, label_loss(now.z1, old.labels));
    } else if (old.size() > 0 && !is(Variant::paper)) {  // the code takes the mean over the outputs
      loss.add("data", options_.lambda_data, logit_mse(now.z1, old.z1));
    } else if (old.size() > 0) {  // the paper's squared norm sums over them
      loss.add("data", options_.lambda_data * context_.outputs(),
               logit_mse(old.z1.own_columns(now.z1), old.z1.own_columns()));
    }
    if (old.size() > 0 && options_.beta > 0) loss.add("replay_ce", options_.beta, label_loss(now.z1, old.labels));
    if (teacher_ && context_.position().task > 0) {
      const auto [previous] = teacher_->forward(is(Variant::paper) ? Statistics::running : statistics(), x);
      loss.add("network", options_.lambda_net,
               logit_kl(out.z1, context_.teacher_target(previous.z1), options_.temperature));
    }
    update(gradient(loss, net_.parameters(step)));
    return loss;
  }

  // The paper records logits once, for the new images. The code records them all again after every task, augmented
  // and with batch statistics, which also moves the running statistics that evaluation then uses.
  void end_task() override {
    memory_.admit_current_task();
    for (auto rest = published_ ? sweep() : memory_.newest(); !rest.empty();) {
      const auto chunk = rest.first(std::min<size_t>(options_.batch_size, rest.size()));
      rest = rest.subspan(chunk.size());
      const Replay stored = memory_.slots().read(context_.begin_closing_step(), "sweep", chunk);
      const auto [out] = published_ ? forward(net_, context_.augment(stored)[0])
                                    : net_.forward(Statistics::running, context_.pipeline().unaugmented(stored));
      memory_.slots().write_logits(chunk, out);
      context_.executor().submit();
    }
    if (teacher_) teacher_->copy_from(net_);
  }

  int64_t parameter_count() const override { return net_.parameter_count() * (teacher_ ? 2 : 1); }

 private:
  void visit_state(State& state) override {
    memory_.visit_state(state);
    if (teacher_) state.network("teacher", *teacher_);
  }

  // The whole memory, which goes through the network in passes of a batch each.
  std::span<const int32_t> sweep() {
    return memory_.order().first(context_.usable_rows(std::ssize(memory_.order()), options_.batch_size));
  }

  ClueOptions options_;
  bool published_;
  QuotaMemory memory_;
  std::optional<Model> teacher_;
};

}  // namespace

MethodRecipe clue_recipe() { return recipe_for<Clue>(ClueOptions()); }

}  // namespace holdfast
