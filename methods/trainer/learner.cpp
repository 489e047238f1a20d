#include "methods/trainer/learner.h"

#include <cmath>

#include "engine/autograd/sum.h"
#include "kernels/base/error.h"

namespace holdfast {

Learner::Learner(Runtime& runtime, const Dataset& data, ModelConfig model_config, const MethodRecipe& recipe,
                 Observer observer)
    : observer_(std::move(observer)),
      context_(runtime, data, std::move(model_config), observer_.notice),
      method_(recipe.build(context_)),
      batch_size_(recipe.options->batch_size),
      variant_(recipe.options->variant),
      term_names_(method_->terms()),
      term_values_(term_names_.size()) {
  context_.move_to({.epoch = Position::kTaskEnd});
}

int64_t Learner::batches_per_epoch(int task) {
  return ceil_div(context_.usable_rows(std::ssize(context_.data().domains[task].train), batch_size_), batch_size_);
}

size_t Learner::begin_task(int task) {
  finish_steps();
  context_.move_to({.task = task, .steps = position().steps});
  schedule_ = method_->schedule(task);
  method_->begin_task();
  return schedule_.size();
}

void Learner::begin_epoch(size_t epoch) {
  context_.move_to({position().task, static_cast<int>(epoch), 0, position().steps});
  order_ = context_.shuffled_rows();
  order_.resize(context_.usable_rows(std::ssize(order_), batch_size_));
}

int64_t Learner::advance() {
  Position now = position();
  const int64_t first = int64_t{now.batch} * batch_size_;
  const int64_t count = std::min<int64_t>(batch_size_, std::ssize(order_) - first);
  if (count <= 0) return 0;
  Executor& executor = context_.executor();
  for (const int updates = method_->updates_per_batch(now.task); now.update < updates;) {
    if (executor.uncollected() == Executor::kDepth) collect();
    Step& step = executor.begin();
    report(step, method_->step(step, context_.images().batch(step, std::span(order_).subspan(first, count))));
    executor.submit();
    ++now.update, ++now.steps;
    context_.move_to(now);
    if (!executor.device().info().is_gpu) collect();  // it is there already
  }
  context_.move_to({now.task, now.epoch, now.batch + 1, now.steps});
  return count;
}

void Learner::report(Step& step, const Loss& loss) {
  Pending& pending = pending_[position().steps % Executor::kDepth] = {position(), 0};
  Sum terms(step.output({std::ssize(term_names_)}));
  for (const Loss::Term& term : loss.terms()) {
    const auto column = std::find(term_names_.begin(), term_names_.end(), term.name) - term_names_.begin();
    if (column == std::ssize(term_names_))
      fail(ErrorKind::internal, "the method's terms() do not list '{}'", term.name);
    terms.add(term.value, term.weight, column);
    pending.terms_present |= uint64_t{1} << column;
  }
  terms.finish();
}

void Learner::collect() {
  Executor& executor = context_.executor();
  const auto& [at, terms_present] = pending_[(position().steps - executor.uncollected()) % Executor::kDepth];
  const std::span<const float> values = executor.collect();
  StepRecord record{at.steps, at.task, schedule_[at.epoch], 0, term_values_};
  for (size_t i = 0; i < values.size(); ++i) {
    term_values_[i] = (terms_present >> i & 1) != 0 ? std::optional(values[i]) : std::nullopt;
    record.loss += values[i];
  }
  observer_.step(record);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) continue;
    fail(ErrorKind::diverged,
         "training diverged at step {} (domain {}, epoch {}): the loss term '{}' is {}; lower --lr", at.steps,
         context_.data().domains[at.task].name, record.epoch.number, term_names_[i],
         std::isnan(values[i]) ? "NaN" : "infinite");
  }
}

void Learner::finish_steps() {
  while (context_.executor().uncollected() > 0) collect();
}

void Learner::end_task() {
  finish_steps();
  context_.move_to({position().task, Position::kTaskEnd, 0, position().steps});
  method_->end_task();
  context_.flush_prints();
  context_.update_teacher_outputs();
}

std::optional<TensorFile> Learner::save() {
  finish_steps();
  TensorFile file;
  State state = State::saving_to(file);
  context_.visit_state(state);
  method_->visit_all_state(state);
  return state.is_complete() ? std::optional(std::move(file)) : std::nullopt;
}

void Learner::load(const TensorFile& file) {
  State state = State::loading_from(file);
  context_.visit_state(state);
  method_->visit_all_state(state);
  if (!is_in_task()) return;
  const Position saved = position();
  schedule_ = method_->schedule(saved.task);
  state.require(saved.epoch < std::ssize(schedule_), "position/epoch");
  begin_epoch(saved.epoch);
  context_.move_to(saved);
}

Inference Learner::inference(const ImageStore& images) const {
  // With --head keep, CLUE's authors let an output that names no class win.
  const bool ranks_all = variant_ != Variant::tuned && context_.task().classes.empty();
  const size_t ranked = ranks_all ? context_.outputs() : context_.known_classes();
  return {context_.executor(), method_->evaluated(), context_.pipeline(), images, ranked};
}

Score Learner::score(const ImageStore& images, std::span<const int32_t> rows, Range task) const {
  const Dataset& data = images.data();
  const int64_t batch_rows = Inference::batch_rows(context_.device().info(), method_->evaluated().graph(), data.size);
  Score score = Score::of_none(data.classes.size());
  inference(images).for_each_logits(rows, batch_rows, [&](size_t i, std::span<const float> logits) {
    if (!std::all_of(logits.begin(), logits.end(), [](float logit) { return std::isfinite(logit); })) {
      fail(ErrorKind::diverged, "training diverged by step {}: the network's outputs are no longer finite; lower --lr",
           position().steps - 1);
    }
    score.count(data.labels[rows[i]], logits, task);
  });
  return score;
}

}  // namespace holdfast
