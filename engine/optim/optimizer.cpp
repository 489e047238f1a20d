#include "engine/optim/optimizer.h"

#include <cmath>
#include <numbers>

#include "engine/ops/gradient_ops.h"
#include "engine/ops/math.h"
#include "kernels/base/pack.h"

namespace holdfast {
namespace {

// Gradients arrive back to front, and the first half of a ResNet's layers holds only a sixteenth of its weights. With
// those updated apart, the rest need not wait for the second half of the backward pass.
constexpr int64_t kFrontDivisor = 16;

Gradient clipped(const Gradient& gradient, double longest) {
  const Tensor g = gradient.dense(), excess = relu(sqrt(dot(g, g)) + -longest);
  add_product(g, -1 * excess / (excess + longest), g);
  return Gradient::whole(gradient.parameters, g);
}

bool touches(const Gradient& gradient, Range elements) {
  const auto overlaps = [&](const Gradient::Piece& piece) {
    const int64_t first = gradient.parameters.elements().begin + piece.at;
    return first < elements.end && elements.begin < first + piece.values.size();
  };
  return std::any_of(gradient.pieces().begin(), gradient.pieces().end(), overlaps);
}

}  // namespace

void OptimizerOptions::declare(OptionList& list) {
  list.add("optimizer", optimizer, {"sgd", "adamw"}, "the update rule; its state starts afresh in each task");
  list.add("lr", lr, "learning rate; adamw's default is 0.001, or for fine-tuning 0.0001 (a transformer: 0.00001)")
      .above(0)
      .scoped(kPerTask);
  list.add("head-lr-factor", head_lr_factor, "adamw's rate for the heads, over --lr; 100 for fine-tuning a transformer")
      .above(0);
  list.add("lr-schedule", lr_schedule, {"constant", "cosine", "step"},
           "how the rate falls over each task; a step divides it by 10, at one half and at three quarters");
  list.add("warmup-epochs", warmup_epochs, "at the start of each task, over which the rate rises from 0").at_least(0);
  list.add("momentum", momentum, "of SGD, or AdamW's beta1, whose default is 0.9").at_least(0).below(1);
  list.add("weight-decay", weight_decay, "of filters and the heads' weights; adamw's default is 0.01").at_least(0);
  list.add("clip-norm", clip_norm, "a longer gradient is cut to this length; 0 cuts none").at_least(0);
}

std::vector<ParameterGroup> groups_of(const Parameters& parameters) {
  std::vector<ParameterGroup> groups;
  std::optional<Role> last;
  for (const auto& [name, saved_shape, slot, role] : parameters.entries()) {
    if (role != last)
      groups.push_back({{slot.offset, slot.offset}, role == Role::filter || role == Role::head, is_of_head(role)});
    groups.back().elements.end += slot.shape.size();
    last = role;
  }
  return groups;
}

double Optimizer::rate(double epochs_done, int epochs) const {
  const double rise = epochs_done < options_.warmup_epochs ? epochs_done / options_.warmup_epochs : 1;
  double fall = 1;
  if (options_.lr_schedule == LrSchedule::cosine) fall = (1 + std::cos(std::numbers::pi * epochs_done / epochs)) / 2;
  if (options_.lr_schedule == LrSchedule::step) {
    fall = epochs_done < 0.5 * epochs ? 1 : epochs_done < 0.75 * epochs ? 0.1 : 0.01;
  }
  return options_.lr * rise * fall;
}

void Optimizer::update(const Gradient& unclipped, double rate, Leaves leaves) {
  const Gradient gradient = options_.clip_norm > 0 ? clipped(unclipped, options_.clip_norm) : unclipped;
  for (size_t i = 0; i < update_counts_.size(); ++i)
    update_counts_[i] += touches(gradient, groups_[i].elements) ? 1 : 0;

  Step& step = gradient.parameters.step();
  const Tensor fed_rate = step.scalar(rate), groups = feed_groups(step);
  const auto update_piece = [&](int64_t at, const Tensor& values) {
    const Tensor parameters = gradient.parameters.part(at, values.shape());
    apply({parameters, values, leaves == Leaves::direction ? values : Tensor(), fed_rate, groups,
           step.bf16_copy_to_write(parameters)});
  };
  for (const auto& [at, values] : gradient.pieces()) {
    const bool splits = step.settings().side_streams && gradient.parameters.elements().begin + at == 0;
    const int64_t front = splits ? values.size() / kFrontDivisor / kernels::kPack * kernels::kPack : 0;
    update_piece(at + front, values.part({front, values.size()}));
    if (front > 0) update_piece(at, values.part({0, front}));
  }
}

void Optimizer::reset() {
  for (State& state : state_) state.values.clear();
  std::fill(update_counts_.begin(), update_counts_.end(), 0);
}

void Optimizer::add_state(Device& device, std::string name) {
  state_.push_back({std::move(name), Buffer(device, {groups_.back().elements.end}, DType::f32,
                                            {"the optimiser", "lower --width, or use SGD with --momentum 0"})});
}

Tensor Optimizer::state_for(size_t index, const Tensor& parameters) const {
  return index < state_.size() ? parameters.step().tensor(state_[index].values).slice(parameters.elements()) : Tensor();
}

// Each is defined in its rule's file.
using MakeOptimizer = std::unique_ptr<Optimizer>(Device&, const OptimizerOptions&, std::vector<ParameterGroup>);
MakeOptimizer make_adamw, make_sgd;

std::unique_ptr<Optimizer> make_optimizer(Device& device, const OptimizerOptions& options,
                                          std::vector<ParameterGroup> groups) {
  return (options.optimizer == OptimizerOptions::Kind::adamw ? make_adamw : make_sgd)(device, options,
                                                                                      std::move(groups));
}

}  // namespace holdfast
