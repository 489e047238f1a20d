// Experience replay: cross-entropy on the batch and one draw from the memory, as a single pass.
// `er` (Riemer et al., 2019) keeps a reservoir; `replay`, as Avalanche names it, keeps a quota for each task.
#include "methods/core/method.h"
#include "methods/core/quota_memory.h"
#include "methods/core/reservoir.h"

namespace holdfast {
namespace {

template <class Memory>
class ExperienceReplay final : public Method {
 public:
  ExperienceReplay(Context& context, const ReplayOptions& options)
      : Method(context, options), options_(options), memory_(context, options.buffer_size, kNoLogits) {}

  std::vector<std::string_view> terms() const override { return {"ce"}; }
  double step_cost(int task) const override { return kHasReservoir || task > 0 ? 2 : 1; }

  Loss step(Step& step, const Batch& batch) override {
    const Replay old = memory_.draw(step, "replay", options_.replay_batch_size);
    const auto [x, x_old] = context_.augment(batch, old);
    const auto [out] = net_.forward(statistics(), concat({x, x_old}));
    const Loss loss = Loss().add("ce", 1, label_loss(out.z1, joined_labels(batch, old)));
    update(gradient(loss, net_.parameters(step)));
    if constexpr (kHasReservoir) memory_.offer(batch);
    return loss;
  }

  void end_task() override {
    if constexpr (!kHasReservoir) memory_.admit_current_task();
  }

 private:
  void visit_state(State& state) override { memory_.visit_state(state); }

  static constexpr bool kHasReservoir = std::is_same_v<Memory, Reservoir>;

  ReplayOptions options_;
  Memory memory_;
};

}  // namespace

MethodRecipe er_recipe() {
  ReplayOptions defaults;
  defaults.lr = 0.1;
  return recipe_for<ExperienceReplay<Reservoir>>(defaults);
}

MethodRecipe replay_recipe() { return recipe_for<ExperienceReplay<QuotaMemory>>(ReplayOptions()); }

}  // namespace holdfast
