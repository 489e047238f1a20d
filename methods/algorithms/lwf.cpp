// Learning without forgetting (Li and Hoiem, 2017), over all classes as in Avalanche. The network as it was after the
// previous task is the teacher; it sees the same images, and normalises with their statistics.
//
//   L = CE(f(x), y) + alpha KL(teacher(x), f(x); temperature)
#include "methods/core/method.h"

namespace holdfast {
namespace {

struct LwfOptions : MethodOptions {
  double alpha = 1, temperature = 2;

  void declare(OptionList& list) {
    MethodOptions::declare(list);
    list.add("alpha", alpha, "weight of the term on logits").at_least(0);
    list.add("temperature", temperature, "of the distillation").above(0);
  }
};

class Lwf final : public Method {
 public:
  Lwf(Context& context, const LwfOptions& options)
      : Method(context, options), options_(options), teacher_(net_.clone()) {}

  std::vector<std::string_view> terms() const override { return {"ce", "distillation"}; }
  double step_cost(int task) const override { return task > 0 ? 1.3 : 1; }

  Loss step(Step& step, const Batch& batch) override {
    const auto [x] = context_.augment(batch);
    const auto [out] = forward(net_, x);
    Loss loss;
    loss.add("ce", 1, label_loss(out.z1, batch.labels));
    if (context_.position().task > 0) {
      const auto [previous] = forward(teacher_, x);
      loss.add("distillation", options_.alpha,
               logit_kl(out.z1, context_.teacher_target(previous.z1), options_.temperature));
    }
    update(gradient(loss, net_.parameters(step)));
    return loss;
  }

  void end_task() override { teacher_.copy_from(net_); }
  int64_t parameter_count() const override { return 2 * net_.parameter_count(); }

 private:
  void visit_state(State& state) override { state.network("teacher", teacher_); }

  LwfOptions options_;
  Model teacher_;
};

}  // namespace

MethodRecipe lwf_recipe() { return recipe_for<Lwf>(LwfOptions()); }

}  // namespace holdfast
