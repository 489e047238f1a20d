#include "methods/common/method.h"

namespace holdfast {

void declare_variant(OptionList& list, Variant& variant) {
  list.add("variant", variant, {"paper", "published"}, "the paper's algorithm, or the authors' released code");
}

void MethodOptions::declare(OptionList& list) {
  list.add("epochs", epochs, "passes over each domain").at_least(1).at_most(1e6);
  list.add("batch-size", batch_size, "new pictures per step").at_least(1);
  list.add("lr", lr, "learning rate").above(0);
  list.add("momentum", momentum, "of SGD; it starts from zero in each domain").at_least(0).below(1);
  list.add("class-weights", balance_classes, {"none", "balanced"}, "make every class count equally in cross-entropy");
}

void declare_buffer_size(OptionList& list, int& buffer_size) {
  list.add("buffer-size", buffer_size, "pictures that the replay memory holds").at_least(0);
}

void ReplayOptions::declare(OptionList& list) {
  MethodOptions::declare(list);
  declare_buffer_size(list, buffer_size);
  list.add("replay-batch-size", replay_batch_size, "pictures per draw from the memory").at_least(1);
}

Method::Method(Context& context, const MethodOptions& options, int heads)
    : context_(context),
      net_(context.make_network(heads)),
      sgd_(context.device(), net_.flat_size(), options.momentum),
      epochs_(options.epochs),
      class_counts_(options.balance_classes ? context.data().classes.size() : 0) {}

void Method::begin_domain() {
  sgd_.reset_velocity();
  if (class_counts_.empty()) return;
  const Dataset& data = context_.data();
  for (const int32_t row : data.domains[context_.position().domain].train) ++class_counts_[data.labels[row]];
}

void Method::keep_all(State& state) {
  state.network("network", net_);
  state.per_parameter("velocity", sgd_.velocity(), net_);
  if (!class_counts_.empty()) {
    state.numbers("class_counts", class_counts_);
    class_counts_.resize(context_.data().classes.size());
  }
  keep(state);
}

Tensor Method::label_loss(const Tensor& z, const Tensor& labels) const {
  if (class_counts_.empty()) return cross_entropy(z, labels);
  Step& step = z.step();
  const Tensor weights = step.reserve_input({labels.size(), 1}, DType::f32);
  const auto values = step.host_values<int32_t>(labels);
  const auto weight_of = [&](int32_t label) { return 1.0 / static_cast<double>(class_counts_[label]); };
  double total = 0;
  for (const int32_t label : values) total += weight_of(label);
  std::transform(values.begin(), values.end(), step.host_values<float>(weights).begin(),
                 [&](int32_t label) { return -weight_of(label) / total; });
  return sum(weights * pick(log_softmax(z), labels));
}

Tensor Method::cross_entropy_on(const Batch& batch) const {
  return label_loss(net_.forward(Statistics::batch, context_.augment(batch)[0])[0].z1, batch.labels);
}

Buffer Method::per_parameter_state() const {
  return {context_.device(), {net_.flat_size()}, DType::f32, {"the method's state", "lower --width"}};
}

std::vector<Epoch> Method::schedule(int domain) const {
  std::vector<Epoch> epochs(epochs_);
  for (int number = 0; number < epochs_; ++number) epochs[number] = {.number = number, .cost = step_cost(domain)};
  return epochs;
}

}  // namespace holdfast
