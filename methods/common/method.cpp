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
}

Method::Method(Context& context, const MethodOptions& options, int heads)
    : context_(context),
      net_(context.make_network(heads)),
      sgd_(context.device(), net_.flat_size(), options.momentum),
      epochs_(options.epochs) {}

std::vector<Epoch> Method::schedule(int /*domain*/) const {
  std::vector<Epoch> epochs(epochs_);
  for (int number = 0; number < epochs_; ++number) epochs[number].number = number;
  return epochs;
}

}  // namespace holdfast
