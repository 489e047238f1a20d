// AdamW (Loshchilov and Hutter, "Decoupled Weight Decay Regularization", ICLR 2019), as torch.optim.AdamW has it. As
// there, the bias correction of a parameter counts only the updates in which it had a gradient.
#include <cmath>

#include "engine/core/emit.h"
#include "engine/optim/optimizer.h"
#include "kernels/optim/update.h"

namespace holdfast {
namespace {

class AdamW final : public Optimizer {
 public:
  AdamW(Device& device, const OptimizerOptions& options, std::vector<ParameterGroup> groups)
      : Optimizer(options, std::move(groups)) {
    add_state(device, "exp_avg");
    add_state(device, "exp_avg_sq");
    update_counts_.resize(groups_.size());
  }

 private:
  Tensor feed_groups(Step& step) const override {
    return step.input<kernels::GroupScalars>(std::ssize(groups_), [&](int64_t i) {
      const auto t = static_cast<double>(std::max<int64_t>(update_counts_[i], 1));
      const double factor = groups_[i].is_of_head ? options_.head_lr_factor : 1;  // of both terms of the update
      return kernels::GroupScalars{groups_[i].elements.end,
                                   static_cast<float>(groups_[i].decays ? factor * options_.weight_decay : 0),
                                   static_cast<float>(factor / (1 - std::pow(options_.momentum, t))),
                                   static_cast<float>(1 / std::sqrt(1 - std::pow(kernels::AdamWUpdate::kBeta2, t)))};
    });
  }

  void apply(const Update& update) const override {
    emit(update.rate.step(), kernels::AdamWUpdate{.count = update.gradient.size(),
                                                  .share1 = static_cast<float>(1 - options_.momentum),
                                                  .gradient_dtype = update.gradient.dtype(),
                                                  .rate = update.rate.in(),
                                                  .gradient = update.gradient.in(),
                                                  .mean = state_for(0, update.parameters).out(),
                                                  .mean_square = state_for(1, update.parameters).out(),
                                                  .parameters = update.parameters.out(),
                                                  .direction = update.direction.out(),
                                                  .groups = {update.parameters.elements().begin, update.groups.in()},
                                                  .bf16_copy = update.bf16_copy.out()});
  }
};

}  // namespace

std::unique_ptr<Optimizer> make_adamw(Device& device, const OptimizerOptions& options,
                                      std::vector<ParameterGroup> groups) {
  return std::make_unique<AdamW>(device, options, std::move(groups));
}

}  // namespace holdfast
