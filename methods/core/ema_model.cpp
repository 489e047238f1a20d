#include "methods/core/ema_model.h"

#include "engine/optim/ema.h"

namespace holdfast {

void EmaOptions::declare(OptionList& list) {
  const char* derived = "from the first task's length";
  list.add(prefix + "ema-rate", rate, "share of steps that update the averaged network")
      .above(0)
      .at_most(1)
      .by_default(derived);
  list.add(prefix + "ema-decay", decay, "what an update keeps of the average").at_least(0).below(1).by_default(derived);
}

void EmaOptions::resolve_defaults(OptionList& list, int64_t steps_per_task) const {
  constexpr double kUpdatesPerTask = 2000, kTasksRemembered = 0.5;
  const auto steps = static_cast<double>(steps_per_task);
  list.suggest(prefix + "ema-rate", std::min(1.0, kUpdatesPerTask / steps));
  list.suggest(prefix + "ema-decay", std::clamp(1 - speed / (kTasksRemembered * rate * steps), 0.0, 0.9999));
}

void EmaModel::ema_update(Step& step, const Model& source) {
  if (!context_.random("ema", options_.prefix).coin(options_.rate)) return;
  const auto steps_so_far = static_cast<double>(context_.position().steps + 1);
  const double decay = std::min(1 - 1 / (steps_so_far + 1), options_.decay);
  holdfast::ema_update(network_.parameters(step), source.parameters(step), decay);
  if (!has_own_passes_) {
    holdfast::ema_update(network_.running_statistics(step), source.running_statistics(step), decay);
  }
}

}  // namespace holdfast
