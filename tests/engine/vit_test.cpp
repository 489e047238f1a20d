#include "engine/models/vit.h"

#include <cmath>
#include <numeric>

#include "engine/checks/transformer_cases.h"
#include "engine/infer/folded_model.h"
#include "engine/models/weights.h"
#include "engine/ops/math.h"
#include "tests/methods/harness.h"

namespace holdfast::testing {
namespace {

namespace defined = checks::defined;
using Weights = std::map<std::string, Array>;

constexpr VitShape kTiny{.width = 64, .patch = 4, .grid = 3, .has_layer_scale = true, .depth = 2};
constexpr int kOutputs = 5;

Architecture tiny_vit() {
  if (find_backbone("tiny-vit") == nullptr) {
    register_backbone({.name = "tiny-vit",
                       .title = "a tiny ViT",
                       .describe = [](const Architecture&) { return describe_vit(kTiny); },
                       .head = "head",
                       .has_width_and_stem = false});
  }
  return {.outputs = kOutputs, .backbone = "tiny-vit"};
}

// Far larger than a new network's, so that every layer matters.
Weights random_weights(const Model& network) {
  Weights weights;
  for (const Parameters::Entry& entry : network.weight_table().entries()) {
    const double bound = entry.role == Role::filter ? 1.5 / std::sqrt(entry.saved_shape.row_size()) : 1;
    weights[entry.name] = Array::random(entry.saved_shape, DType::bf16, -bound, bound);
  }
  return weights;
}

TensorFile file_of(const Weights& weights) {
  TensorFile file;
  for (const auto& [name, array] : weights)
    file.tensors[name] =
        HostTensor::of_floats(array.shape.extents(), std::vector<float>(array.values.begin(), array.values.end()));
  name_architecture(file, tiny_vit());
  return file;
}

struct Defined {
  Array logits, last_patches, first_stage;
};

// timm's VisionTransformer in float64. `images` have three channels.
Defined defined_vit(const Weights& weights, const Array& images) {
  Array filters = weights.at("patch_embed.proj.weight");
  constexpr int kTaps = kTiny.patch * kTiny.patch;
  for (int i = 0; i < filters.shape.size(); ++i)
    filters.values[i] = weights.at("patch_embed.proj.weight")[i - i % (3 * kTaps) + i % 3 * kTaps + i / 3 % kTaps];
  const auto linear = [&](const Array& x, const std::string& name, const Array& scale = {}, const Array& skip = {}) {
    return defined::dense(x, weights.at(name + ".weight"), weights.at(name + ".bias"), scale, skip);
  };
  const auto norm = [&](const Array& x, const std::string& name) {
    return defined::layer_norm(x, weights.at(name + ".weight"), weights.at(name + ".bias"));
  };
  Array x = defined::add_positions(
      defined::dense(defined::patches(images, kTiny.patch), filters, weights.at("patch_embed.proj.bias")),
      defined::position_table(weights.at("cls_token"), weights.at("pos_embed"), images.shape[1] / kTiny.patch,
                              images.shape[2] / kTiny.patch));
  const Range patches{1, x.shape[1]};
  Array first_stage;
  for (const std::string block : {"blocks.0.", "blocks.1."}) {
    const Array mixed = defined::attention(linear(norm(x, block + "norm1"), block + "attn.qkv"));
    x = linear(mixed, block + "attn.proj", weights.at(block + "ls1.gamma"), x);
    const Array hidden = defined::gelu(linear(norm(x, block + "norm2"), block + "mlp.fc1"));
    x = linear(hidden, block + "mlp.fc2", weights.at(block + "ls2.gamma"), x);
    if (first_stage.values.empty()) first_stage = defined::slice_tokens(x, patches);
  }
  x = norm(x, "norm");
  return {linear(defined::slice_tokens(x, {0, 1}), "head"), defined::slice_tokens(x, patches), first_stage};
}

Array with_channels(const Array& images, int channels) {
  Array padded{{images.shape[0], images.shape[1], images.shape[2], channels}, {}, images.dtype};
  for (int64_t i = 0; i < padded.shape.size(); ++i)
    padded.values.push_back(i % channels < 3 ? images[i / channels * 3 + i % channels] : 0);
  return padded;
}

// In bf16 each block rounds six results on the way. The errors are independent, and uniform at worst.
double tolerance_of_blocks(DType dtype, int passes) {
  return dtype == DType::bf16 ? std::sqrt(passes * kTiny.depth * 6 / 3.0) * kBf16Rounding : tolerance_for(dtype);
}

}  // namespace

TEST_CASE("the transformers have timm's parameters, and files are known by their tensors") {
  for (const auto& [backbone, parameters] : std::map<std::string, int64_t>{
           {"vit-small", 21665664}, {"vit-base", 85798656}, {"dinov2-small", 22056192}, {"dinov2-base", 86579712}}) {
    const Graph graph = Architecture{.backbone = backbone}.graph();
    TensorFile file;
    int64_t count = 0;
    for (const TensorSpec& tensor : graph.tensors()) {
      const auto extents = tensor.shape.extents();
      file.tensors["module." + tensor.name] = {"F32", {extents.begin(), extents.end()}, {}};
      count += tensor.shape.size();
    }
    CHECK(count == parameters);
    CHECK(graph.stages().size() == 4);
    CHECK(import_weights(file).backbone == backbone);
    file.tensors["reg_token"] = {};
    CHECK_ERROR(import_weights(file), "no place for reg_token");
  }
}

FP32_AND_BF16_TEST_CASE("a ViT gives its definition's logits and maps, in training and in prediction") {
  Runtime runtime = isolating_runtime(dtype);
  Model network(runtime.device(), tiny_vit());
  const Weights weights = random_weights(network);
  network.initialize(0, file_of(weights));
  for (const Shape& shape : {Shape{2, 12, 12, 3}, Shape{3, 8, 20, 3}, Shape{1, 4, 4, 3}}) {
    const Array images = Array::random(shape, dtype);
    const FoldedModel folded(runtime.device(), dtype, network.save(), shape[1], shape[2]);
    const auto got =
        evaluate(runtime, {with_channels(images, runtime.device().info().image_channels)}, [&](const Tensors& in) {
          const auto [trained] = network.forward(Statistics::batch, in[0]);
          const FoldedModel::Features features = folded.features(in[0]);
          CHECK(features.last_map.shape() == Shape{shape[0], shape[1] / 4, shape[2] / 4, kTiny.width});
          return Tensors{trained.z1, folded.logits(in[0]), trained.stages[0], features.stages[0], features.last_map};
        });
    const Defined want = defined_vit(weights, images);
    const std::array wanted{want.logits, want.logits, want.first_stage, want.first_stage, want.last_patches};
    for (size_t i = 0; i < got.size(); ++i)
      CHECK(relative_error(got[i], wanted[i].values) <= tolerance_of_blocks(dtype, 1));
  }
  CHECK_ERROR(FoldedModel(runtime.device(), dtype, network.save(), 8, 11),
              "multiples of its patch, 4; the nearest is 12x8");
}

FP32_AND_BF16_TEST_CASE("each of a ViT's tensors gets the gradient of its definition") {
  Runtime runtime = isolating_runtime(dtype);
  Model network(runtime.device(), tiny_vit());
  Weights weights = random_weights(network);
  network.initialize(0, file_of(weights));
  const Array images = Array::random({2, 4, 8, 3}, dtype), shares = Array::random({2, kOutputs});
  const Values got = evaluate(
      runtime, {with_channels(images, runtime.device().info().image_channels), shares}, [&](const Tensors& in) {
        const Gradient whole =
            gradient(sum(network.forward(Statistics::batch, in[0])[0].z1 * in[1]), network.parameters(in[0].step()));
        CHECK(whole.count <= 2);  // so nothing is gathered for the optimiser
        return Tensors{whole.dense()};
      })[0];

  const std::vector<float> flat(got.begin(), got.end());
  for (const Parameters::Entry& entry : network.weight_table().entries()) {
    const std::vector<float> own = entry.take(flat).floats();
    const Values direction = Array::random(entry.saved_shape).values, before = weights[entry.name].values;
    const auto loss_after = [&](double distance) {
      for (size_t i = 0; i < before.size(); ++i) weights[entry.name].values[i] = before[i] + distance * direction[i];
      const Values logits = defined_vit(weights, images).logits.values;
      weights[entry.name].values = before;
      return std::inner_product(logits.begin(), logits.end(), shares.values.begin(), 0.0);
    };
    const double slope = (loss_after(1e-6) - loss_after(-1e-6)) / 2e-6;
    const double length = std::sqrt(std::inner_product(own.begin(), own.end(), own.begin(), 0.0));
    CAPTURE(entry.name);
    CHECK(std::abs(std::inner_product(own.begin(), own.end(), direction.begin(), 0.0) - slope) <=
          tolerance_of_blocks(dtype, 3) * length);
  }
}

FP32_AND_BF16_TEST_CASE("DARE++ and CLUE train a ViT, and go on from a checkpoint with the bits of an unbroken run") {
  tiny_vit();
  const Dataset data = numbered_images({3, 2}, 4);
  for (const char* method : {"dare++", "clue"}) {
    const Settings settings{{"method", method}, {"backbone", "tiny-vit"}, {"epochs", "3"}, {"buffer-size", "2"}};
    Training unbroken(data, settings, dtype), resumed(data, settings, dtype);
    const TensorFile start = unbroken.learner->method().working().save();
    unbroken.learn(0);
    resumed.learner->load(unbroken.learner->save().value());
    unbroken.losses.clear();
    for (Training* training : {&unbroken, &resumed}) training->learn(1);
    CHECK(resumed.losses == unbroken.losses);
    CHECK(resumed.logits(data.domains[0].test) == unbroken.logits(data.domains[0].test));
    const TensorFile end = resumed.learner->method().working().save();
    for (const auto& [name, tensor] : start.tensors) CHECK_MESSAGE((end.at(name).bytes != tensor.bytes), name);
  }
}

TEST_CASE("a transformer refuses a ResNet's options and partial patches, and trains with AdamW") {
  const auto read = [](const Settings& settings) {
    LearnerConfig config(with({{"backbone", "dinov2-small"}}, settings));
    config.read_initial_weights();
    return config.options.at("optimizer").text() + " " + config.options.at("normalize").text();
  };
  CHECK(read({}) == "adamw imagenet");
  CHECK(read({{"backbone", "vit-base"}, {"optimizer", "sgd"}}) == "sgd inception");
  CHECK_ERROR(read({{"width", "64"}}), "DINOv2-S/14 has no --width");
  CHECK_ERROR(read({{"stem", "small"}}), "DINOv2-S/14 has no --stem");
  tiny_vit();
  const Dataset odd = numbered_images({3}, 6);
  CHECK_ERROR(Training(odd, {{"backbone", "tiny-vit"}}), "multiples of its patch");

  const DataRequest request{.patch = 14};
  CHECK(request.size_for({28, 28}) == ImageSize{112, 112});
  CHECK(request.size_for({48, 48}) == ImageSize{168, 168});
  CHECK(request.size_for({640, 480}) == ImageSize{224, 168});
  CHECK(request.size_for({1000, 3}) == ImageSize{224, 14});
}

TEST_CASE("a transformer's graph that no kernel could run is refused while it is described") {
  Graph graph;
  CHECK_ERROR(graph.layer_norm(Graph::kImages, "early"), "needs the tokens");
  const Node x = graph.patch_embedding("embed", "token", "positions", {64, 2, 1}), y = graph.layer_norm(x, "norm");
  CHECK_ERROR(graph.linear(x, "a", 64), "tokens of a branch");
  CHECK_ERROR(graph.residual_linear(y, "b", y), "tokens of the residual stream");
  CHECK_ERROR(graph.linear(y, "c", 48), "a multiple of 64 channels, not 48");
  CHECK_ERROR(graph.attention(y, "d"), "a multiple of 192");
  CHECK_ERROR(graph.max_pool(x), "has only tokens");
}

}  // namespace holdfast::testing
