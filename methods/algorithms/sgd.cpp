// Plain SGD on cross-entropy. On each task in turn (`sgd`) it is both papers' lower bound; on all of them at once
// (`joint`), their upper bound.
#include "methods/core/method.h"

namespace holdfast {
namespace {

class FineTuning final : public Method {
 public:
  FineTuning(Context& context, const MethodOptions& options) : Method(context, options) {}

  std::vector<std::string_view> terms() const override { return {"ce"}; }

  Loss step(Step& step, const Batch& batch) override {
    const Loss loss = Loss().add("ce", 1, cross_entropy_on(batch));
    update(gradient(loss, net_.parameters(step)));
    return loss;
  }

 private:
  void visit_state(State& /*state*/) override {}
};

}  // namespace

MethodRecipe sgd_recipe() { return recipe_for<FineTuning>(MethodOptions()); }
MethodRecipe joint_recipe() { return recipe_for<FineTuning>(MethodOptions{.joins_domains = true}); }

}  // namespace holdfast
