#include "engine/models/weights.h"

#include <charconv>
#include <optional>
#include <set>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

constexpr const char *kBackboneKey = "holdfast_backbone", *kWidthKey = "holdfast_width", *kStemKey = "holdfast_stem";
constexpr int kMaxHeads = 2, kMaxWrappers = 8;

std::optional<Architecture> named_architecture(const TensorFile& weights) {
  if (!weights.metadata.contains(kBackboneKey)) return std::nullopt;
  const auto text_of = [&](const char* key) { return weights.metadata.contains(key) ? weights.metadata.at(key) : ""; };
  Architecture architecture{.width = 0, .backbone = text_of(kBackboneKey)};
  if (find_backbone(architecture.backbone) == nullptr) {
    fail(ErrorKind::data, "{} holds the backbone '{}', and this program has only {}", weights.origin,
         architecture.backbone, backbone_names());
  }
  const std::string width = text_of(kWidthKey);
  std::from_chars(width.data(), width.data() + width.size(), architecture.width);
  const auto stem = std::find(kStemNames.begin(), kStemNames.end(), text_of(kStemKey));
  if (architecture.width < 1 || architecture.width > Architecture::kMaxWidth || stem == kStemNames.end()) {
    fail(ErrorKind::data, "{}: the width or stem in its metadata is damaged", weights.origin);
  }
  architecture.stem = static_cast<Stem>(stem - kStemNames.begin());
  return architecture;
}

std::optional<Architecture> known_architecture(const TensorFile& weights) {
  if (auto named = named_architecture(weights)) return named;
  for (const Backbone& backbone : backbones()) {
    Architecture architecture{.backbone = backbone.name};
    if (backbone.recognize != nullptr && backbone.recognize(weights, architecture)) return architecture;
  }
  return std::nullopt;
}

// A head that goes unused or is replaced, and what only matters while PyTorch trains.
bool may_be_dropped(std::string_view name, const std::string& own_head) {
  const std::string_view first = name.substr(0, name.find('.')), last = name.substr(name.rfind('.') + 1);
  return first == own_head || first == own_head + "2" || first == "fc" || first == "head" || first == "heads" ||
         first == "classifier" || last == "num_batches_tracked" || last == "mask_token";
}

void require_exact_tensors(const TensorFile& weights, const Graph& graph, const Backbone& backbone) {
  std::set<std::string_view> known;
  for (const TensorSpec& tensor : graph.tensors()) {
    require_floats(weights, tensor.name, tensor.shape);  // so that a tiny file cannot make us allocate a huge network
    known.insert(tensor.name);
  }
  std::vector<std::string_view> dropped;
  for (const auto& [name, tensor] : weights.tensors) {
    if (!known.contains(name) && !may_be_dropped(name, backbone.head)) dropped.push_back(name);
  }
  if (dropped.empty()) return;
  fail(ErrorKind::data, "{} holds another network than {}, which has no place for {}{}", weights.origin, backbone.title,
       dropped[0], dropped.size() > 1 ? fmt::format(" and {} more of its tensors", dropped.size() - 1) : "");
}

// The first part, with its dot, of more than half of the names.
std::optional<std::string> wrapper_prefix(const TensorFile& weights) {
  std::map<std::string, size_t> counts;
  for (const auto& [name, tensor] : weights.tensors) {
    std::string prefix = name.substr(0, name.find('.') + 1);
    if (!prefix.empty() && 2 * ++counts[prefix] > weights.tensors.size()) return prefix;
  }
  return std::nullopt;
}

void change_names(TensorFile& weights, const std::function<void(std::string&)>& change) {
  std::map<std::string, HostTensor> renamed;
  while (!weights.tensors.empty()) {
    auto node = weights.tensors.extract(weights.tensors.begin());
    change(node.key());
    if (const auto result = renamed.insert(std::move(node)); !result.inserted) {
      fail(ErrorKind::data, "{} holds two tensors for {}", weights.origin, result.position->first);
    }
  }
  weights.tensors = std::move(renamed);
}

}  // namespace

void name_architecture(TensorFile& weights, const Architecture& architecture) {
  weights.metadata[kBackboneKey] = architecture.backbone;
  weights.metadata[kWidthKey] = std::to_string(architecture.width);
  weights.metadata[kStemKey] = kStemNames[static_cast<int>(architecture.stem)];
}

Architecture architecture_of(const TensorFile& weights, const Architecture* fallback) {
  const std::optional<Architecture> known = known_architecture(weights);
  if (!known && fallback == nullptr) {
    fail(ErrorKind::data, "{} holds none of the backbones {}; {}", weights.origin, backbone_names(),
         weights.tensors.empty() ? "it has no tensors" : "its first tensor is " + weights.tensors.begin()->first);
  }
  Architecture architecture = known ? *known : *fallback;
  const Graph graph = architecture.graph();
  require_exact_tensors(weights, graph, *find_backbone(architecture.backbone));
  const HostTensor* head = weights.find(architecture.head_tensors(graph)[0].name);
  const bool has_head = head != nullptr && !head->bytes.empty() && !head->shape.empty();
  architecture.outputs = has_head ? static_cast<int>(head->shape[0]) : 0;
  return architecture;
}

Architecture import_weights(TensorFile& weights, const Architecture* fallback) {
  for (int wrappers = 0; wrappers < kMaxWrappers; ++wrappers) {
    for (const Backbone& backbone : backbones()) {
      if (backbone.translate != nullptr) backbone.translate(weights);
    }
    const std::optional<Architecture> known = known_architecture(weights);
    const Architecture* expected = known ? &*known : fallback;
    if (expected != nullptr && weights.find(expected->graph().tensors()[0].name) != nullptr) break;
    const std::optional<std::string> prefix = wrapper_prefix(weights);
    if (!prefix) break;
    change_names(weights, [&](std::string& name) { name.erase(0, name.starts_with(*prefix) ? prefix->size() : 0); });
  }
  return architecture_of(weights, fallback);
}

TensorFile take_heads(TensorFile& weights, const Architecture& architecture, int first) {
  const Graph graph = architecture.graph();
  TensorFile heads{.origin = weights.origin};
  for (int head = first; head < kMaxHeads; ++head) {
    for (const TensorSpec& tensor : architecture.head_tensors(graph, head)) {
      heads.tensors.insert(weights.tensors.extract(tensor.name));
    }
  }
  return heads;
}

void rename_tensors(TensorFile& weights, std::span<const Renaming> renamings) {
  change_names(weights, [&](std::string& name) {
    for (const auto& [from, to] : renamings) {
      const size_t at = ("." + name).find("." + from);
      if (at != std::string::npos) name.replace(at, from.size(), to);
    }
  });
}

}  // namespace holdfast
