#include "methods/algorithms/registry.h"

#include "kernels/base/error.h"

namespace holdfast {

// Each is defined in its method's file.
MethodRecipe agem_recipe(), cls_er_recipe(), clue_recipe(), dare_recipe(), darepp_recipe(), der_recipe(),
    derpp_recipe(), duca_recipe(), er_recipe(), er_ace_recipe(), ewc_recipe(), fdr_recipe(), icarl_recipe(),
    joint_recipe(), lwf_recipe(), online_ewc_recipe(), replay_recipe(), sgd_recipe(), si_recipe();

namespace {

std::vector<MethodEntry>& registry() {
  static std::vector<MethodEntry> all{
      {{"dare"}, "replay, with two heads that first diverge on a new domain and then adapt to it", dare_recipe},
      {{"dare++", "darepp"}, "DARE, evaluated on a moving average of its weights", darepp_recipe},
      {{"clue"}, "distils from the previous network and from stored logits", clue_recipe},
      {{"sgd"}, "plain fine-tuning, which forgets: the lower bound", sgd_recipe},
      {{"joint"}, "all domains at once: the upper bound", joint_recipe},
      {{"er"}, "replays labels from a reservoir", er_recipe},
      {{"replay"}, "replays labels from a quota for each domain", replay_recipe},
      {{"er-ace"}, "replay, in which new images do not compete with the old classes", er_ace_recipe},
      {{"icarl"}, "distils sigmoid outputs, and classifies by the nearest mean of herded exemplars", icarl_recipe},
      {{"der"}, "replays stored logits", der_recipe},
      {{"derpp", "der++"}, "replays stored logits and labels", derpp_recipe},
      {{"cls-er"}, "replay, taught by a slow and a fast average of the network", cls_er_recipe},
      {{"duca"}, "replay, beside an average and a second network that sees only edges", duca_recipe},
      {{"agem"}, "projects the gradient so that it does not harm stored images", agem_recipe},
      {{"fdr"}, "holds stored images to their probabilities, in a second step", fdr_recipe},
      {{"ewc"}, "anchors important parameters, once for each domain; stores no images", ewc_recipe},
      {{"online-ewc"}, "the same with a single anchor", online_ewc_recipe},
      {{"si"}, "anchors the parameters that lowered the loss most; stores no images", si_recipe},
      {{"lwf"}, "distils from the previous network; stores no images", lwf_recipe},
  };
  return all;
}

}  // namespace

const std::vector<MethodEntry>& methods() { return registry(); }

void register_method(MethodEntry entry) {
  for (const std::string& name : entry.names) {
    if (find_method(name) != nullptr) fail(ErrorKind::internal, "two methods are named {}", name);
  }
  registry().push_back(std::move(entry));
}

const MethodEntry* find_method(std::string_view name) {
  for (const MethodEntry& entry : methods()) {
    if (std::find(entry.names.begin(), entry.names.end(), name) != entry.names.end()) return &entry;
  }
  return nullptr;
}

}  // namespace holdfast
