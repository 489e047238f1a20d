// A new method, in plain ops: replay, plus a projection head that must recover the previous network's features from the
// current ones. It takes `holdfast train`'s options:
//
//   feature_distillation data demo out runs/mine epochs 6 strength 2
#include <fmt/core.h>

#include "methods/core/reservoir.h"
#include "methods/trainer/train.h"

using namespace holdfast;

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
        projection_sgd_(context.device(), projection_.shape().size(), /*momentum=*/0) {}

  std::vector<std::string_view> terms() const override { return {"ce", "features"}; }

  Loss step(Step& step, const Batch& batch) override {
    const Replay old = memory_.draw(step, "replay", options_.replay_batch_size);
    const auto [x, x_old] = context_.augment(batch, old);
    const Tensor images = concat({x, x_old}), projection = step.tensor(projection_);
    const auto [out] = forward(net_, images);

    Loss loss;
    loss.add("ce", 1, label_loss(out.z1, joined_labels(batch, old)));
    if (context_.position().domain > 0) {
      const Tensor projected = out.features + matmul(out.features, projection);  // the head starts as the identity
      const Tensor error = projected - forward(teacher_, images)[0].features;
      loss.add("features", options_.strength, mean(error * error));
    }

    // One backward pass serves both sets of parameters. The teacher is in neither, so it is frozen.
    Tape& tape = step.tape();
    tape.backward(loss, std::array{net_.parameters(step), projection});
    update(tape.of(net_.parameters(step)));
    update(projection_sgd_, tape.of(projection), rate());
    memory_.offer(batch);
    return loss;
  }

  void end_domain() override {
    teacher_.copy_from(net_);
    projection_.clear();
  }

 private:
  void visit_state(State& state) override {
    memory_.visit_state(state);
    state.network("teacher", teacher_);
    state.buffer("projection", projection_);
  }

  DistillationOptions options_;
  Reservoir memory_;
  ResNet teacher_;
  Buffer projection_;
  Sgd projection_sgd_;
};

int main(int argc, char** argv) try {
  Registry registry = builtin_methods();
  registry.push_back({{"mine"}, "replay with feature distillation", [] {
                        return recipe_for<FeatureDistillation>(DistillationOptions());
                      }});

  Settings settings{{"method", "mine"}};
  for (int i = 1; i + 1 < argc; i += 2) settings[argv[i]] = argv[i + 1];
  fmt::print("last accuracy {:.2f}\n", train(settings, {}, registry).metrics().last_accuracy);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
