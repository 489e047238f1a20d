#include "methods/analysis/examples.h"

#include "kernels/base/format.h"
#include "methods/analysis/data_url.h"

namespace holdfast {
namespace {

constexpr size_t kMostExamples = 10;

std::vector<int32_t> choose_examples(const Dataset& data, std::span<const int32_t> rows) {
  std::map<int32_t, int32_t> first_of_class;
  for (const int32_t row : rows) first_of_class.try_emplace(data.labels[row], row);
  std::vector<int32_t> chosen;
  for (const auto& [label, row] : first_of_class) {
    if (chosen.size() < kMostExamples) chosen.push_back(row);
  }
  return chosen;
}

// JSON for the map's rows, scaled to 0..1. A flat map is all 0.
std::string scaled_map(std::span<const float> map, size_t width) {
  const auto [low, high] = std::minmax_element(map.begin(), map.end());
  std::vector<float> scaled;
  for (const float value : map) scaled.push_back(*high > *low ? (value - *low) / (*high - *low) : 0);
  std::vector<std::string> lines;
  for (size_t first = 0; first < map.size(); first += width) {
    lines.push_back(fmt::format("[{:.4f}]", fmt::join(std::span(scaled).subspan(first, width), ",")));
  }
  return fmt::format("[{}]", fmt::join(lines, ","));
}

}  // namespace

std::string describe_examples(Learner& learner, size_t domain, const ImageStore& images,
                              std::span<const int32_t> rows) {
  learner.finish_steps();
  const Dataset& data = images.data();
  const std::vector<int32_t> chosen = choose_examples(data, rows);
  const Inference inference = learner.inference(images);
  Step& step = inference.executor.begin();
  const auto [out] =
      inference.network.forward(Statistics::running, inference.pipeline.unaugmented(images.batch(step, chosen)));
  // The last stage is too coarse to show anything in a small image.
  const Tensor stage = out.stages[std::max<size_t>(inference.network.graph().stages().size(), 2) - 2];
  const Shape maps = stage.shape();
  const size_t outputs = out.z1.shape()[1], width = maps[2], area = maps[1] * width;
  // Once it is scaled, the sum over channels is their mean. A transformer's have both signs, and would cancel.
  const Tensor sums = sum_each_row(relu(cast(stage, DType::f32)).reshape({maps.size() / maps[3], maps[3]}));
  assign(step.output(out.z1.shape()), out.z1);
  assign(step.output(sums.shape()), sums);
  inference.executor.submit();

  const std::span<const float> values = inference.executor.collect();
  std::string lines;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const auto logits = values.subspan(i * outputs, inference.ranked_outputs);
    lines += fmt::format(
        R"({{"lesson":{},"domain":{},"label":{},"predicted":{},"logits":[{}],"attention":{},"picture":"{}"}})"
        "\n",
        learner.position().task, domain, data.labels[chosen[i]], argmax(logits), fmt::join(logits, ","),
        scaled_map(values.subspan(chosen.size() * outputs + i * area, area), width),
        data_url(data.image(chosen[i]), data.size));
  }
  return lines;
}

}  // namespace holdfast
