#include "methods/core/method.h"

namespace holdfast {

void MethodOptions::declare(OptionList& list) {
  std::vector<std::string> variants{"tuned", "paper"};
  if (has_published_variant) variants.emplace_back("published");
  list.add("variant", variant, variants, "for short runs, as in the paper, or as in DARE's and CLUE's released code");
  list.add("epochs", epochs, "passes over each task").at_least(1).at_most(1e6).scoped(kPerTask);
  list.add("batch-size", batch_size, "new images per step").at_least(1).scoped(kPerTask);
  OptimizerOptions::declare(list);
  list.add("batch-norm", statistics, {"batch", "frozen"},
           "train with each batch's statistics, or with those of --init");
  list.add("class-weights", balance_classes, {"none", "balanced"}, "make every class count equally in cross-entropy");
}

void declare_buffer_size(OptionList& list, int& buffer_size) {
  list.add("buffer-size", buffer_size, "images that the replay memory holds").at_least(0);
}

void ReplayOptions::declare(OptionList& list) {
  MethodOptions::declare(list);
  declare_buffer_size(list, buffer_size);
  list.add("replay-batch-size", replay_batch_size, "images per draw from the memory").at_least(1);
}

Method::Method(Context& context, const MethodOptions& options, int heads)
    : context_(context),
      net_(context.make_network(heads)),
      optimizer_(make_optimizer(context.device(), options, groups_of(net_.weight_table()))),
      common_(options),
      class_counts_(options.balance_classes ? context.data().classes.size() : 0) {}

void Method::begin_task() {
  optimizer_->reset();
  if (class_counts_.empty()) return;
  for (const int32_t row : context_.task().train) ++class_counts_[context_.data().labels[row]];
}

void Method::visit_all_state(State& state) {
  state.network("network", net_);
  state.optimizer("", *optimizer_, net_);
  if (!class_counts_.empty()) {
    state.numbers("class_counts", class_counts_);
    class_counts_.resize(context_.data().classes.size());
  }
  visit_state(state);
}

double Method::rate() const {
  const Position& now = context_.position();
  const int64_t batches = ceil_div(std::ssize(context_.task().train), common_.batch_size);
  // In epochs, at the middle of this step, so that no step has a rate of 0.
  const double time = std::min(now.epoch, common_.epochs - 1) + (now.batch + 0.5) / static_cast<double>(batches);
  return optimizer_->rate(time, common_.epochs);
}

std::unique_ptr<Optimizer> Method::optimizer_for(const Model& network) const {
  return make_optimizer(context_.device(), common_, groups_of(network.weight_table()));
}

Tensor Method::mean_over_images(const Tensor& losses, const Tensor& labels) const {
  if (class_counts_.empty()) return mean(losses);
  Step& step = losses.step();
  const Tensor weights = step.reserve_input({labels.size(), 1}, DType::f32);
  const auto values = step.host_values<int32_t>(labels);
  const auto weight_of = [&](int32_t label) { return 1.0 / static_cast<double>(class_counts_[label]); };
  double total = 0;
  for (const int32_t label : values) total += weight_of(label);
  std::transform(values.begin(), values.end(), step.host_values<float>(weights).begin(),
                 [&](int32_t label) { return weight_of(label) / total; });
  return sum(weights * losses);
}

Tensor Method::label_loss(const Tensor& z, const Tensor& labels) const {
  return class_counts_.empty() ? cross_entropy(z, labels) : -1 * mean_over_images(pick(log_softmax(z), labels), labels);
}

Tensor Method::cross_entropy_on(const Batch& batch) const {
  return label_loss(forward(net_, context_.augment(batch)[0])[0].z1, batch.labels);
}

Buffer Method::per_parameter_state() const {
  return {context_.device(), {net_.flat_size()}, DType::f32, {"the method's state", "lower --width"}};
}

std::vector<Epoch> Method::schedule(int task) const {
  std::vector<Epoch> epochs(common_.epochs);
  for (int number = 0; number < common_.epochs; ++number) epochs[number] = {.number = number, .cost = step_cost(task)};
  return epochs;
}

}  // namespace holdfast
