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

Tensor Method::label_loss(const Tensor& z, const Batch& batch) const {
  if (class_counts_.empty()) return cross_entropy(z, batch.labels);
  Step& step = z.step();
  const Tensor weights = step.reserve_input({batch.size(), 1}, DType::f32);
  const auto labels = step.host_values<int32_t>(batch.labels);
  const auto weight_of = [&](int32_t label) { return 1.0 / static_cast<double>(class_counts_[label]); };
  double total = 0;
  for (const int32_t label : labels) total += weight_of(label);
  std::transform(labels.begin(), labels.end(), step.host_values<float>(weights).begin(),
                 [&](int32_t label) { return -weight_of(label) / total; });
  return sum(weights * pick(log_softmax(z), batch.labels));
}

std::vector<Epoch> Method::schedule(int /*domain*/) const {
  std::vector<Epoch> epochs(epochs_);
  for (int number = 0; number < epochs_; ++number) epochs[number].number = number;
  return epochs;
}

}  // namespace holdfast
