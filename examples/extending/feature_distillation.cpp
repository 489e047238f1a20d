// A new method, in plain ops: replay, plus a projection head that must recover the previous network's features from the
// current ones.
#include "methods/core/method.h"
#include "methods/core/reservoir.h"

using namespace holdfast;

namespace {

struct DistillationOptions : ReplayOptions {
  double strength = 1;

  void declare(OptionList& list) {
    ReplayOptions::declare(list);
    list.add("strength", strength, "weight of the feature term").at_least(0);
  }
};

class FeatureDistillation final : public Method {
 public:
  FeatureDistillation(Context& context, const DistillationOptions& options)
      : Method(context, options),
        options_(options),
        memory_(context, options.buffer_size, kNoLogits),
        teacher_(net_.clone()),
        projection_(context.device(), {net_.feature_count(), net_.feature_count()}, DType::f32,
                    {"the projection", "lower --width"}),
        projection_optimizer_(make_optimizer(context.device(), options, projection_.shape().size())) {}

  std::vector<std::string_view> terms() const override { return {"ce", "features"}; }

  Loss step(Step& step, const Batch& batch) override {
    const Replay old = memory_.draw(step, "replay", options_.replay_batch_size);
    const auto [x, x_old] = context_.augment(batch, old);
    const Tensor images = concat({x, x_old}), projection = step.tensor(projection_);
    const auto [out] = forward(net_, images);

    Loss loss;
    loss.add("ce", 1, label_loss(out.z1, joined_labels(batch, old)));
    if (context_.position().task > 0) {
      const Tensor projected = out.features + matmul(out.features, projection);  // the head starts as the identity
      const Tensor error = projected - forward(teacher_, images)[0].features;
      loss.add("features", options_.strength, mean(error * error));
    }

    // One backward pass serves both sets of parameters. The teacher is in neither, so it is frozen.
    Tape& tape = step.tape();
    tape.backward(loss, std::array{net_.parameters(step), projection});
    update(tape.of(net_.parameters(step)));
    projection_optimizer_->update(tape.of(projection), rate());
    memory_.offer(batch);
    return loss;
  }

  void end_task() override {
    teacher_.copy_from(net_);
    projection_.clear();
    projection_optimizer_->reset();
  }

 private:
  void visit_state(State& state) override {
    memory_.visit_state(state);
    state.network("teacher", teacher_);
    state.buffer("projection", projection_);
    state.optimizer("projection_", *projection_optimizer_);
  }

  DistillationOptions options_;
  Reservoir memory_;
  Model teacher_;
  Buffer projection_;
  std::unique_ptr<Optimizer> projection_optimizer_;
};

}  // namespace

MethodRecipe feature_distillation_recipe() { return recipe_for<FeatureDistillation>(DistillationOptions()); }
