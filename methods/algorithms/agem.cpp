// A-GEM (Chaudhry et al., 2019): the batch's gradient g may not raise the loss on a draw from the memory, whose
// gradient is r. If g . r < 0, the optimiser gets g - (g . r / r . r) r.
#include "engine/ops/gradient_ops.h"
#include "methods/core/method.h"
#include "methods/core/quota_memory.h"

namespace holdfast {
namespace {

class Agem final : public Method {
 public:
  Agem(Context& context, const ReplayOptions& options)
      : Method(context, options), options_(options), memory_(context, options.buffer_size, kNoLogits) {}

  std::vector<std::string_view> terms() const override { return {"ce"}; }
  double step_cost(int task) const override { return task > 0 ? 2 : 1; }

  Loss step(Step& step, const Batch& batch) override {
    const Tensor parameters = net_.parameters(step), ce = cross_entropy_on(batch);
    const Tensor g = gradient(ce, parameters).dense();
    if (const Replay old = memory_.draw(step, "replay", options_.replay_batch_size); old.size() > 0) {
      const Tensor r = gradient(cross_entropy_on(old), parameters).dense();
      add_product(g, relu(-1 * dot(g, r)) / (dot(r, r) + 1e-30), r);  // the tiny number is for r = 0
    }
    update(Gradient::whole(parameters, g));
    return Loss().add("ce", 1, ce);
  }

  void end_task() override { memory_.admit_current_task(); }

 private:
  void visit_state(State& state) override { memory_.visit_state(state); }

  ReplayOptions options_;
  QuotaMemory memory_;
};

}  // namespace

MethodRecipe agem_recipe() {
  ReplayOptions defaults;
  defaults.lr = 0.04;
  return recipe_for<Agem>(defaults);
}

}  // namespace holdfast
