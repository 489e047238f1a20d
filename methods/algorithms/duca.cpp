// DUCA (Gowda, Zonooz and Arani, 2023), as in DARE's repository. The network f learns beside a second one, h, that sees
// only each image's edges. Each is pulled towards the other, and on replayed images both towards an average S of f,
// which is what is evaluated. With z = f(x), w = h(shape(x)), and primes for the draw:
//
//   L_f = CE(z, y) + CE(z', y') + lambda (MSE(z, w) + MSE(z', w') + MSE(z', S(x')))
//   L_h = CE(w, y) + CE(w', y') + gamma  (MSE(w, z) + MSE(w', z') + MSE(w', S(x')))
#include "data/loader/shape_filter.h"
#include "methods/core/ema_model.h"
#include "methods/core/method.h"
#include "methods/core/reservoir.h"

namespace holdfast {
namespace {

struct DucaOptions : ReplayOptions {
  double lambda = 0.1, gamma = 0.01;
  EmaOptions average;

  DucaOptions() { lr = 0.04; }

  void declare(OptionList& list) {
    ReplayOptions::declare(list);
    list.add("lambda", lambda, "weight of the term on the averages' logits").at_least(0);
    list.add("gamma", gamma, "how hard the shape network is pulled").at_least(0);
    average.declare(list);
  }
  void resolve_defaults(OptionList& list, int64_t steps_per_epoch) const {
    average.resolve_defaults(list, steps_per_epoch * epochs);
  }
};

class Duca final : public Method {
 public:
  Duca(Context& context, const DucaOptions& options)
      : Method(context, options),
        options_(options),
        memory_(context, options.buffer_size, kNoLogits),
        shape_(context.device(), context.data().size),
        shape_pipeline_(context.pipeline().without_normalization()),
        shape_net_(net_.clone()),
        shape_optimizer_(optimizer_for(shape_net_)),
        average_(context, net_, options.average, options.replays(context)) {}

  std::vector<std::string_view> terms() const override {
    return {"ce", "consistency", "shape_ce", "shape_consistency"};
  }

  void begin_task() override {
    Method::begin_task();
    shape_optimizer_->reset();
  }

  Loss step(Step& step, const Batch& batch) override {
    const Replay old = memory_.draw(step, "replay", options_.replay_batch_size);
    const auto [x, x_old] = context_.augment(batch, old);
    const auto [edges, edges_old] =
        context_.augment_with(shape_pipeline_, shape_(batch, "shape"), shape_(old, "replayed shape"));
    const auto [z, z_old] = forward(net_, x, x_old);
    const auto [w, w_old] = forward(shape_net_, edges, edges_old);

    Loss loss;
    const auto add_terms = [&](const Tensor& plain, const Tensor& shaped, const Tensor& labels) {
      loss.add("ce", 1, label_loss(plain, labels)).add("consistency", options_.lambda, logit_mse(plain, shaped));
      loss.add("shape_ce", 1, label_loss(shaped, labels))
          .add("shape_consistency", options_.gamma, logit_mse(shaped, plain));
    };
    add_terms(z.z1, w.z1, batch.labels);
    if (old.size() > 0) {
      add_terms(z_old.z1, w_old.z1, old.labels);
      const Target averaged = context_.average_target(forward(average_.network(), x_old)[0].z1);
      loss.add("consistency", options_.lambda, logit_mse(z_old.z1, averaged));
      loss.add("shape_consistency", options_.gamma, logit_mse(w_old.z1, averaged));
    }
    // Targets are constants, so each network's gradient comes from its own terms alone.
    update(gradient(loss, net_.parameters(step)));
    shape_optimizer_->update(gradient(loss, shape_net_.parameters(step)), rate());

    memory_.offer(batch);
    average_.ema_update(step, net_);
    return loss;
  }

  const Model& evaluated() const override { return average_.network(); }
  int64_t parameter_count() const override { return 3 * net_.parameter_count(); }

 private:
  void visit_state(State& state) override {
    memory_.visit_state(state);
    state.network("shape_network", shape_net_);
    state.optimizer("shape_", *shape_optimizer_, shape_net_);
    average_.visit_state(state);
  }

  DucaOptions options_;
  Reservoir memory_;
  ShapeFilter shape_;
  ImagePipeline shape_pipeline_;
  Model shape_net_;
  std::unique_ptr<Optimizer> shape_optimizer_;
  EmaModel average_;
};

}  // namespace

MethodRecipe duca_recipe() { return recipe_for<Duca>(DucaOptions()); }

}  // namespace holdfast
