#include "engine/models/model.h"

#include <cmath>

#include "engine/infer/folded_model.h"
#include "engine/models/weights.h"
#include "engine/ops/math.h"
#include "engine/optim/optimizer.h"
#include "tests/support/check_op.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

Array random_images(const Runtime& runtime, int rows, int side) {
  const int channels = runtime.device().info().image_channels;
  Array images = Array::random({rows, side, side, channels}, runtime.dtype());
  for (size_t i = 0; i < images.values.size(); ++i) images.values[i] *= i % channels < 3 ? 1 : 0;
  return images;
}

Model random_network(const Runtime& runtime, const Architecture& architecture) {
  Model network(runtime.device(), architecture);
  network.initialize(3);
  return network;
}

Values saved(const TensorFile& file, const std::string& name) {
  const std::vector<float> values = file.at(name).floats();
  return {values.begin(), values.end()};
}

double root_mean_square(const Values& values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(squares / static_cast<double>(values.size()));
}

}  // namespace

TEST_CASE("at width 64 it has torchvision's parameters, and starts them as PyTorch does") {
  const Runtime runtime = isolating_runtime();
  CHECK(Model(runtime.device(), {64, Stem::small, 20, 2}).parameter_count() == 11168832 + 2 * 513 * 20);
  CHECK(Model(runtime.device(), {64, Stem::imagenet, 1000, 1}).parameter_count() == 11689512);
  CHECK(Model(runtime.device(), {64, Stem::imagenet, 1000, 1, "resnet34"}).parameter_count() == 21797672);
  CHECK(Model(runtime.device(), {64, Stem::imagenet, 1000, 1, "resnet50"}).parameter_count() == 25557032);

  const TensorFile small = random_network(runtime, {16, Stem::small, 50, 1}).save();
  const TensorFile large = random_network(runtime, {16, Stem::imagenet, 50, 1}).save();
  const auto is_near = [](const Values& values, double deviation) {
    return std::abs(root_mean_square(values) / deviation - 1) < 0.03;
  };
  CHECK(is_near(saved(small, "layer3.0.conv1.weight"), 1 / std::sqrt(3 * 32 * 9)));
  CHECK(is_near(saved(large, "layer3.0.conv1.weight"), std::sqrt(2.0 / (64 * 9))));
  CHECK(is_near(saved(large, "fc.weight"), 1 / std::sqrt(3 * 128)));
  CHECK(saved(small, "layer2.0.downsample.1.weight") == Values(32, 1));
  CHECK(saved(small, "bn1.running_var") == Values(16, 1));
  CHECK(saved(small, "bn1.bias") == Values(16, 0));
}

FP32_AND_BF16_TEST_CASE("with BatchNorm folded in, it gives the logits of its running statistics") {
  for (const Architecture& architecture :
       {Architecture{3, Stem::small, 5}, {20, Stem::imagenet, 17}, {2, Stem::imagenet, 4, 1, "resnet50"}}) {
    // The deep one checks how bottlenecks connect. It is too narrow for the bound on bf16's errors, which assumes that
    // no layer amplifies them.
    if (dtype == DType::bf16 && architecture.backbone == "resnet50") continue;
    Runtime runtime = isolating_runtime(dtype);
    Model network = random_network(runtime, architecture);
    TensorFile file = network.save();
    for (auto& [name, tensor] : file.tensors) {
      if (tensor.shape.size() > 1) continue;
      const bool scales = name.ends_with("weight") || name.ends_with("var");
      const Values values = Array::random({tensor.shape[0]}, DType::f32, scales ? 0.5 : -0.2, scales ? 2 : 0.3).values;
      tensor = HostTensor::of_floats(tensor.shape, std::vector<float>(values.begin(), values.end()));
    }
    network.initialize(0, file);
    const FoldedModel folded(runtime.device(), dtype, file, 21, 21);

    const auto logits = evaluate(runtime, {random_images(runtime, 3, 21)}, [&](const Tensors& in) {
      const auto unfolded = [&](const Tensor& images) { return network.forward(Statistics::running, images)[0].z1; };
      return Tensors{unfolded(cast(in[0], DType::f32)), folded.logits(in[0]), unfolded(in[0])};
    });
    // Each of 17 layers rounds its filters once and its map twice. The errors are independent, and uniform at worst.
    const double tolerance =
        dtype == DType::bf16 ? std::sqrt(17 * 3) * kBf16Rounding / std::sqrt(3) : tolerance_for(dtype);
    CHECK(relative_error(logits[1], logits[0]) <= tolerance);
    CHECK(relative_error(logits[2], logits[0]) <= tolerance);
  }
}

TEST_CASE("passes in one call equal a call for each: logits, gradient and running statistics") {
  Runtime runtime = isolating_runtime();
  const Array images = random_images(runtime, 11, 12);
  const auto run = [&](bool together) {
    const Model network = random_network(runtime, {8, Stem::small, 3, 2});
    return evaluate(runtime, {images}, [&](const Tensors& in) {
      Step& step = in[0].step();
      const auto rows = [&](int64_t begin, int64_t end) { return in[0].slice({begin, end}); };
      const auto alone = [&](int64_t begin, int64_t end) {
        return network.forward(Statistics::batch, rows(begin, end))[0].z2;
      };
      Tensor z;
      if (together) {
        const auto [a, none, b] = network.forward(Statistics::batch, rows(0, 3), rows(3, 3), Pass(rows(3, 11), 3));
        z = concat({a.z2, none.z2, b.z2});
      } else {
        z = concat({alone(0, 3), alone(3, 6), alone(6, 9), alone(9, 11)});
      }
      return Tensors{z, gradient(sum(z * z), network.parameters(step)).dense(), network.running_statistics(step)};
    });
  };
  const auto together = run(true), apart = run(false);
  for (size_t i = 0; i < 3; ++i) CHECK(relative_error(together[i], apart[i]) <= 1e-4);
}

TEST_CASE("training only the heads records no backward pass through the encoder") {
  Runtime runtime = isolating_runtime();
  const Model network = random_network(runtime, {8, Stem::small, 3, 2});
  const Buffer images = random_images(runtime, 2, 8).upload(runtime.device());
  Step& step = runtime.executor().begin();
  const auto [out] = network.forward(Statistics::batch, step.tensor(images));
  const Tensor loss = sum(out.z1 * out.z2);
  const auto ops_for = [&](const Tensor& parameters) {
    const size_t before = step.recording().ops.size();
    CHECK(gradient(loss, parameters).count == 1);  // so the optimiser is one kernel
    return step.recording().ops.size() - before;
  };
  CHECK(ops_for(network.heads(step)) < 15);
  CHECK(ops_for(network.parameters(step)) > 60);
}

FP32_AND_BF16_TEST_CASE("padding channels stay zero in training, so a network of any width is whole in its file") {
  Runtime runtime = isolating_runtime(dtype);
  const Architecture architecture{3, Stem::imagenet, 5, 1};
  const Model network = random_network(runtime, architecture);
  const auto sgd = make_optimizer(runtime.device(), {.momentum = 0.9}, network.flat_size());
  const Values before = saved(network.save(), "conv1.weight");
  for (int i = 0; i < 2; ++i) {
    evaluate(runtime, {random_images(runtime, 4, 19)}, [&](const Tensors& in) {
      const auto [out] = network.forward(Statistics::batch, in[0]);
      sgd->update(gradient(mean(exp(out.z1)), network.parameters(in[0].step())), 0.01);
      return Tensors{out.z1};
    });
  }
  const TensorFile file = network.save();
  CHECK(saved(file, "conv1.weight") != before);
  Model loaded(runtime.device(), architecture_of(file));
  loaded.initialize(0, file);
  const auto got = evaluate(runtime, {random_images(runtime, 1, 19)}, [&](const Tensors& in) {
    return Tensors{network.parameters(in[0].step()), loaded.parameters(in[0].step()),
                   network.forward(Statistics::running, in[0])[0].z1, loaded.forward(Statistics::running, in[0])[0].z1};
  });
  CHECK(relative_error(got[1], got[0]) == 0);
  CHECK(relative_error(got[3], got[2]) == 0);
}

TEST_CASE("weights that do not fit are refused by name") {
  const Runtime runtime = isolating_runtime();
  Model network = random_network(runtime, {4, Stem::small, 3, 1});
  const auto load_with = [&](const std::function<void(TensorFile&)>& change) {
    TensorFile file = network.save();
    change(file);
    architecture_of(file);
    network.initialize(0, file);
  };
  CHECK_ERROR(load_with([](TensorFile& file) { file.tensors.erase("layer2.0.bn1.bias"); }),
              "no tensor named layer2.0.bn1.bias");
  CHECK_ERROR(load_with([](TensorFile& file) { file.tensors["bn1.bias"] = file.at("layer2.0.bn1.bias"); }),
              "bn1.bias has the shape [8], but this network needs [4]");
  CHECK_ERROR(load_with([](TensorFile& file) { file.tensors["bn1.bias"].bytes.assign(16, '\xFF'); }),
              "bn1.bias holds values that are not finite");
  CHECK_ERROR(load_with([](TensorFile& file) { file.tensors["layer3.1.se.fc1.weight"] = {}; }),
              "no place for layer3.1.se.fc1.weight");
  CHECK_ERROR(load_with([](TensorFile& file) { file.metadata["holdfast_backbone"] = "lenet"; }),
              "the backbone 'lenet'");
  CHECK_ERROR(load_with([](TensorFile& file) { file.metadata["holdfast_width"] = "-4"; }), "metadata is damaged");
  for (const char* harmless : {"bn1.num_batches_tracked", "fc.1.weight", "classifier.bias", "mask_token"}) {
    CHECK_NOTHROW(load_with([&](TensorFile& file) { file.tensors[harmless] = {}; }));
  }
}

TEST_CASE("a file from elsewhere is recognised by its tensors, under any wrappers") {
  const Runtime runtime = isolating_runtime();
  for (const char* backbone : {"resnet18", "resnet34", "resnet50"}) {
    const TensorFile plain = random_network(runtime, {2, Stem::imagenet, 3, 1, backbone}).save();
    for (const std::string prefix : {"", "module.", "_orig_mod.model.backbone."}) {
      TensorFile wrapped;
      // The longest wrapper has the head beside the backbone.
      for (const auto& [name, tensor] : plain.tensors) {
        wrapped.tensors[(name.starts_with("fc.") ? prefix.substr(0, 16) : prefix) + name] = tensor;
      }
      const Architecture found = import_weights(wrapped);
      CHECK((found.backbone == backbone && found.width == 2 && found.stem == Stem::imagenet && found.outputs == 3));
      for (const auto& [name, tensor] : plain.tensors) CHECK(wrapped.at(name).bytes == tensor.bytes);
    }
  }
  TensorFile other{.tensors = {{"embedding", {}}}};
  CHECK_ERROR(import_weights(other), "none of the backbones");
}

TEST_CASE("transformers' names for a ResNet become torchvision's") {
  TensorFile file;
  for (const char* name : {"embedder.embedder.convolution.weight", "embedder.embedder.normalization.bias",
                           "encoder.stages.0.layers.0.shortcut.normalization.weight",
                           "encoder.stages.2.layers.5.layer.2.convolution.weight", "classifier.1.bias"}) {
    file.tensors[name] = {};
  }
  find_backbone("resnet50")->translate(file);
  std::string names;
  for (const auto& [name, tensor] : file.tensors) names += name + " ";
  CHECK(names == "bn1.bias conv1.weight fc.bias layer1.0.downsample.1.weight layer3.5.conv3.weight ");
}

TEST_CASE("a graph that no kernel could run is refused while it is described") {
  Graph graph;
  const Node unfinished = graph.conv_norm(Graph::kImages, "a", "a_norm", {8});
  CHECK_ERROR(graph.max_pool(unfinished), "a conv_norm goes into a relu");
  const Node x = graph.relu(unfinished);
  CHECK_ERROR(graph.relu(unfinished), "goes into two relus");
  CHECK_ERROR(graph.relu(x), "relu takes a conv_norm");
  CHECK_ERROR(graph.relu(graph.conv_norm(x, "b", "b_norm", {8, 3, 2}), x), "their shapes differ");
  CHECK_ERROR(graph.conv_norm(x, "a", "c_norm", {8}), "two tensors named a.weight");
  CHECK_ERROR(graph.conv_norm(x, "d", "d_norm", {8, 2}), "an odd kernel");
}

}  // namespace holdfast::testing
