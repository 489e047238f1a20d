#include "methods/registry.h"

namespace holdfast {

// Each is defined in its method's file.
std::unique_ptr<MethodOptions> clue_options();
std::unique_ptr<MethodOptions> dare_options();
std::unique_ptr<MethodOptions> darepp_options();
std::unique_ptr<MethodOptions> sgd_options();

Registry builtin_methods() {
  return {
      {{"dare"}, "replay, with two heads that first diverge on a new domain and then adapt to it", dare_options},
      {{"dare++", "darepp"}, "DARE, evaluated on a moving average of its weights", darepp_options},
      {{"clue"}, "distils from the previous network and from stored logits", clue_options},
      {{"sgd"}, "plain fine-tuning, which forgets: the baseline to compare with", sgd_options},
  };
}

}  // namespace holdfast
