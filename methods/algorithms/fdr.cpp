// Function-distance regularisation (Benjamin et al., 2019). Each batch gets two optimiser steps: one on its labels, and
// then one on alpha x the mean distance of a draw's probabilities from those that it had at the end of its task.
// The code behind the published results accepts alpha but never applies it, so they are for alpha = 1.
#include "methods/core/method.h"
#include "methods/core/quota_memory.h"

namespace holdfast {
namespace {

struct FdrOptions : ReplayOptions {
  double alpha = 1;

  FdrOptions() { lr = 0.03; }

  void declare(OptionList& list) {
    ReplayOptions::declare(list);
    list.add("alpha", alpha, "weight of the term on logits").at_least(0);
  }
};

class Fdr final : public Method {
 public:
  Fdr(Context& context, const FdrOptions& options)
      : Method(context, options), options_(options), memory_(context, options.buffer_size, net_.architecture()) {}

  std::vector<std::string_view> terms() const override { return {"ce", "distance"}; }
  int updates_per_batch(int task) const override { return task > 0 && options_.buffer_size > 0 ? 2 : 1; }
  double step_cost(int task) const override { return updates_per_batch(task); }

  Loss step(Step& step, const Batch& batch) override {
    Loss loss;
    if (context_.position().update == 0) {
      loss.add("ce", 1, cross_entropy_on(batch));
    } else if (const Replay old = memory_.draw(step, "replay", options_.replay_batch_size); old.size() > 0) {
      const auto [now] = forward(net_, context_.augment(old)[0]);
      loss.add("distance", options_.alpha,
               logit_row_norm(softmax(old.z1.own_columns(now.z1)), softmax(old.z1.own_columns())));
    }
    update(gradient(loss, net_.parameters(step)));
    return loss;
  }

  // The new images get their logits as the first of whole, shuffled batches.
  void end_task() override {
    const std::vector<int32_t> rows = memory_.admit_current_task();
    std::vector<int32_t> slots(memory_.newest().begin(), memory_.newest().end());
    const size_t stored = slots.size();
    slots.resize(rows.size(), ReplaySlots::kSkip);
    for (size_t first = 0; first < stored; first += options_.batch_size) {
      const size_t count = std::min<size_t>(options_.batch_size, rows.size() - first);
      const Batch batch = context_.images().batch(context_.begin_closing_step(), std::span(rows).subspan(first, count));
      const bool has_statistics = context_.usable_rows(batch.size(), batch.size()) == batch.size();
      const auto [out] = net_.forward(has_statistics ? statistics() : Statistics::running, context_.augment(batch)[0]);
      memory_.slots().write_logits(std::span(slots).subspan(first, count), out);
      context_.executor().submit();
    }
  }

 private:
  void visit_state(State& state) override { memory_.visit_state(state); }

  FdrOptions options_;
  QuotaMemory memory_;
};

}  // namespace

MethodRecipe fdr_recipe() { return recipe_for<Fdr>(FdrOptions()); }

}  // namespace holdfast
