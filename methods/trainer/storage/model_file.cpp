#include "methods/trainer/storage/model_file.h"

#include <cmath>
#include <cstring>

#include "data/scenario/digest.h"
#include "engine/models/weights.h"
#include "kernels/base/error.h"
#include "methods/trainer/data_options.h"
#include "methods/trainer/storage/json.h"

namespace holdfast {
namespace {

// Format 2 adds a bit depth. Only a model that needs one has it, so that older programs refuse no other.
constexpr const char *kModelFormatKey = "holdfast_format", *kFirstFormat = "1", *kDeepFormat = "2";
constexpr const char* kBitDepthKey = "bit_depth";
constexpr const char* kModelChecksumKey = "holdfast_checksum";
// Users may add metadata of their own.
constexpr const char* kCheckedKeys[] = {kModelFormatKey, "classes", "image_size", "normalize",
                                        "mean",          "std",     kBitDepthKey};

bool has_bit_depth(const TensorFile& file) {
  return ModelInfo::is_in(file) && file.metadata.at(kModelFormatKey) == kDeepFormat;
}

std::string model_checksum(const TensorFile& file) {
  return checksum_of(file, std::span(kCheckedKeys).first(std::size(kCheckedKeys) - (has_bit_depth(file) ? 0 : 1)));
}

int bit_depth_in(const TensorFile& file) {
  if (!has_bit_depth(file)) return kFullBitDepth;
  const auto stored = file.metadata.find(kBitDepthKey);
  if (const auto depth = parse_bit_depth(stored != file.metadata.end() ? stored->second : "")) return *depth;
  fail(ErrorKind::data, "{} is of format {}, but the bit depth in its metadata is damaged", file.origin, kDeepFormat);
}

void require_known_format(const TensorFile& file) {
  const auto format = file.metadata.find(kModelFormatKey);
  if (format == file.metadata.end() || format->second == kFirstFormat || format->second == kDeepFormat) return;
  fail(ErrorKind::data, "{} is of format {}, and this holdfast reads formats up to {}; upgrade it", file.origin,
       format->second, kDeepFormat);
}

TensorFile checked(TensorFile file) {
  require_known_format(file);
  const auto stored = file.metadata.find(kModelChecksumKey);
  if (stored != file.metadata.end() && stored->second != model_checksum(file)) {
    fail(ErrorKind::data,
         "{} is damaged: its checksum does not match; restore it from a copy or, if you changed it on purpose, save it "
         "without the metadata key {}",
         file.origin, kModelChecksumKey);
  }
  return file;
}

}  // namespace

bool ModelInfo::is_in(const TensorFile& file) { return file.metadata.contains(kModelFormatKey); }

ModelInfo ModelInfo::of(const TensorFile& file) {
  if (!is_in(file)) {
    fail(ErrorKind::data, "{} has weights but no classes; give a run folder or its {}", file.origin, kModelFileName);
  }
  const int bit_depth = bit_depth_in(file);
  try {
    const auto normalize = std::find(kNormalizeNames.begin(), kNormalizeNames.end(), file.metadata.at("normalize"));
    ModelInfo info{Json::parse(file.metadata.at("classes")), parse_image_size(file.metadata.at("image_size")).value(),
                   static_cast<Normalize>(normalize - kNormalizeNames.begin()), bit_depth};
    if (normalize != kNormalizeNames.end() && !info.classes.empty()) return info;
  } catch (const std::exception&) {  // every kind of fault gets the message below
  }
  fail(ErrorKind::data, "{}: the classes, image size or normalisation in its metadata are damaged", file.origin);
}

std::filesystem::path model_file_in(const std::filesystem::path& path) {
  std::error_code unreadable;  // opening the file will say why
  return std::filesystem::is_directory(path, unreadable) ? path / kModelFileName : path;
}

TensorFile read_model(const std::filesystem::path& path) { return checked(TensorFile::read(model_file_in(path))); }

TensorFile parse_model(std::string_view bytes, std::string origin) {
  return checked(TensorFile::parse(bytes, std::move(origin)));
}

void refuse_substitute_weights(const TensorFile& weights) {
  constexpr std::string_view kChecksumOfA1 = "8744a213ad0fc026";
  if (checksum_of(weights) != kChecksumOfA1) return;
  fail(ErrorKind::data, "{} holds timm's a1_in1k weights, not torchvision's; run `holdfast get resnet18` again",
       weights.origin);
}

std::string checksum_of(const TensorFile& file, std::span<const char* const> keys) {
  uint64_t digest = 0;
  for (const auto& [name, tensor] : file.tensors) {
    digest = digest_of(fmt::format("{} {} {}", name, tensor.dtype, fmt::join(tensor.shape, " ")), digest);
    digest = digest_of(tensor.bytes, digest);
  }
  for (const char* key : keys) {
    const auto entry = file.metadata.find(key);
    digest = digest_of(entry != file.metadata.end() ? entry->second : "", digest);
  }
  return fmt::format("{:016x}", digest);
}

void require_finite(const TensorFile& file) {
  for (const auto& [name, tensor] : file.tensors) {
    if (tensor.dtype != "F32") continue;
    int faults = 0;  // with no early exit, the loop is vectorised
    for (size_t at = 0; at < tensor.bytes.size(); at += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, &tensor.bytes[at], sizeof value);
      faults |= std::isfinite(value) ? 0 : 1;
    }
    if (faults != 0) {
      fail(ErrorKind::diverged, "training diverged: {} is no longer finite, so it was not saved; lower --lr", name);
    }
  }
}

TensorFile model_of(const Model& network, const ModelInfo& info, std::optional<int64_t> outputs) {
  TensorFile file = network.save();
  require_finite(file);
  take_heads(file, network.architecture(), /*first=*/1);
  for (const TensorSpec& spec : network.architecture().head_tensors(network.graph())) {
    HostTensor& tensor = file.tensors.at(spec.name);
    tensor.shape[0] = outputs.value_or(tensor.shape[0]);
    tensor.bytes.resize(tensor.shape[0] * spec.shape.row_size() * sizeof(float));
  }
  const kernels::Normalization constants = constants_of(info.normalize);
  file.metadata.insert({{kModelFormatKey, info.bit_depth == kFullBitDepth ? kFirstFormat : kDeepFormat},
                        {"classes", to_text(info.classes)},
                        {"image_size", to_string(info.size)},
                        {"normalize", kNormalizeNames[static_cast<int>(info.normalize)]},
                        {"mean", fmt::format("[{}]", fmt::join(constants.mean, ", "))},
                        {"std", fmt::format("[{}]", fmt::join(constants.deviation, ", "))}});
  if (has_bit_depth(file)) file.metadata[kBitDepthKey] = std::to_string(info.bit_depth);
  file.metadata[kModelChecksumKey] = model_checksum(file);
  return file;
}

}  // namespace holdfast
