// SGD as torch.optim.SGD has it, with no dampening and no Nesterov term.
#include "engine/core/emit.h"
#include "engine/optim/optimizer.h"
#include "kernels/optim/update.h"

namespace holdfast {
namespace {

class Sgd final : public Optimizer {
 public:
  Sgd(Device& device, const OptimizerOptions& options, std::vector<ParameterGroup> groups)
      : Optimizer(options, std::move(groups)) {
    if (options.momentum != 0) add_state(device, "velocity");
  }

 private:
  Tensor feed_groups(Step& step) const override {
    if (options_.weight_decay == 0) return {};
    return step.input<kernels::GroupScalars>(std::ssize(groups_), [&](int64_t i) {
      return kernels::GroupScalars{groups_[i].elements.end,
                                   static_cast<float>(groups_[i].decays ? options_.weight_decay : 0)};
    });
  }

  void apply(const Update& update) const override {
    const bool follows_gradient = options_.momentum == 0 && options_.weight_decay == 0;
    emit(update.rate.step(), kernels::SgdUpdate{.count = update.gradient.size(),
                                                .momentum = static_cast<float>(options_.momentum),
                                                .gradient_dtype = update.gradient.dtype(),
                                                .rate = update.rate.in(),
                                                .gradient = update.gradient.in(),
                                                .velocity = state_for(0, update.parameters).out(),
                                                .parameters = update.parameters.out(),
                                                .direction = (follows_gradient ? Tensor() : update.direction).out(),
                                                .groups = {update.parameters.elements().begin, update.groups.in()},
                                                .bf16_copy = update.bf16_copy.out()});
  }
};

}  // namespace

std::unique_ptr<Optimizer> make_sgd(Device& device, const OptimizerOptions& options,
                                    std::vector<ParameterGroup> groups) {
  return std::make_unique<Sgd>(device, options, std::move(groups));
}

}  // namespace holdfast
