#include "engine/ops/losses.h"

#include <cmath>
#include <set>

#include "engine/tensor_file.h"
#include "tests/support/check_op.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

using Rows = std::vector<Values>;

Rows rows_of(const Array& array, double scale = 1) {
  Rows rows(array.shape[0]);
  for (int64_t i = 0; i < array.shape.size(); ++i) rows[i / array.shape[1]].push_back(scale * array[i]);
  return rows;
}

double squared_distance(const Values& a, const Values& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

Rows unit_rows(const Array& array) {
  Rows rows = rows_of(array);
  for (Values& row : rows) {
    const double norm = std::sqrt(squared_distance(row, Values(row.size())));
    for (double& value : row) value /= norm;
  }
  return rows;
}

double log_sum_exp(const Values& row) {
  double sum = 0;
  for (const double value : row) sum += std::exp(value);
  return std::log(sum);
}

template <class OfRow>
Values mean_over_rows(const Array& array, const OfRow& of_row) {
  double sum = 0;
  for (int64_t i = 0; i < array.shape[0]; ++i) sum += of_row(i);
  return {sum / static_cast<double>(array.shape[0])};
}

Values reference_supcon(const Array& z, const Array* labels, double temperature) {
  const Rows u = unit_rows(z);
  return mean_over_rows(z, [&](size_t i) {
    Values others, positives;
    for (size_t j = 0; j < u.size(); ++j) {
      const double similarity = (1 - squared_distance(u[i], u[j]) / 2) / temperature;
      if (j != i) others.push_back(similarity);
      if (labels == nullptr || (j != i && labels->values[j] == labels->values[i])) positives.push_back(similarity);
    }
    const double normaliser = log_sum_exp(others);
    double loss = 0;
    for (const double similarity : positives) loss += (normaliser - similarity) / static_cast<double>(positives.size());
    return loss;
  });
}

Values reference_discrepancy(const Arrays& in) {
  const Rows u = unit_rows(in[0]), v = unit_rows(in[1]);
  return mean_over_rows(in[0], [&](size_t i) {
    double loss = 0;
    for (size_t j = 0; j < u.size(); ++j) {
      const double p = std::exp(-squared_distance(u[i], u[j])), q = std::exp(-squared_distance(v[i], v[j]));
      if (j != i) loss -= p * std::log(q) + (1 - p) * std::log(1 - q);
    }
    return loss / static_cast<double>(u.size());
  });
}

Array array_of(const HostTensor& tensor) {
  if (tensor.dtype == "I32") {
    const auto* labels = reinterpret_cast<const int32_t*>(tensor.bytes.data());
    return {{tensor.shape[0]}, {labels, labels + tensor.shape[0]}, DType::i32};
  }
  const std::vector<float> values = tensor.floats();
  return {{tensor.shape[0], std::ssize(values) / tensor.shape[0]}, {values.begin(), values.end()}};
}

Tensor golden_loss(const std::string& kind, const Tensors& in, double temperature) {
  if (kind == "ce") return cross_entropy(in[0], in[1]);
  if (kind == "mse") return logit_mse(in[0], in[1]);
  if (kind == "l2") return logit_row_norm(in[0], in[1]);
  if (kind == "kl") return logit_kl(in[0], in[1], temperature);
  if (kind == "discrepancy") return discrepancy(in[0], in[1]);
  return supcon(in[0], kind == "supcon_paper" ? in[1] : Tensor(), temperature, temperature / 0.07);
}

}  // namespace

TEST_CASE("every loss gives the authors' value and gradient") {
  const TensorFile golden = TensorFile::read(tests_folder() / "golden/losses.safetensors");
  std::set<std::string> cases;
  for (const auto& [name, tensor] : golden.tensors) cases.insert(name.substr(0, name.rfind('.') + 1));
  CHECK(cases.size() == 68);

  Runtime runtime = isolating_runtime();
  for (const std::string& name : cases) {
    INFO(name);
    Arrays inputs, gradients;
    for (const std::string field : {"z", "z1", "z2", "labels", "target"}) {
      if (const HostTensor* input = golden.find(name + field)) inputs.push_back(array_of(*input));
      if (const HostTensor* wanted = golden.find(std::string(name).append("grad_").append(field)))
        gradients.push_back(array_of(*wanted));
    }
    const HostTensor* temperature = golden.find(name + "temperature");
    const std::vector<Values> got = evaluate(runtime, inputs, [&](const Tensors& in) {
      Tensors results{
          golden_loss(name.substr(0, name.find('.')), in, temperature != nullptr ? temperature->floats()[0] : 0)};
      for (size_t i = 0; i < gradients.size(); ++i) results.push_back(gradient(results[0], in[i]).dense());
      return results;
    });

    const double loss = golden.at(name + "loss").floats()[0];
    CHECK(std::abs(got[0][0] - loss) <= 1e-5 * std::max(1.0, std::abs(loss)));
    for (size_t i = 0; i < gradients.size(); ++i) {
      const Rows want = rows_of(gradients[i]), have = rows_of({gradients[i].shape, got[1 + i]});
      for (size_t row = 0; row < want.size(); ++row) {
        Values floored_have = have[row], floored_want = want[row];
        floored_have.push_back(1e-3);  // the least that a row's error is measured against
        floored_want.push_back(1e-3);
        CHECK(relative_error(floored_have, floored_want) <= 1e-4);
      }
    }
  }
}

// The larger shapes take the GPU's path of a launch per phase.
TEST_CASE("the row losses match their definitions and finite differences") {
  Runtime runtime = isolating_runtime();
  for (const Shape& shape : {Shape{1, 2}, Shape{5, 7}, Shape{37, 100}, Shape{70, 301}}) {
    INFO(shape.to_string());
    const Array z = Array::random(shape, DType::f32, -4, 4),
                target = Array::random(shape, DType::f32, -4, 4).as_constant();
    check_op(
        runtime, {z, Array::random_indices(shape[0], shape[1])},
        [](const Tensors& in) { return cross_entropy(in[0], in[1]); },
        [](const Arrays& in) {
          const Rows rows = rows_of(in[0]);
          return mean_over_rows(in[0],
                                [&](int i) { return log_sum_exp(rows[i]) - rows[i][static_cast<size_t>(in[1][i])]; });
        });
    check_op(
        runtime, {z, target}, [](const Tensors& in) { return logit_mse(in[0], in[1]); },
        [](const Arrays& in) {
          return Values{squared_distance(in[0].values, in[1].values) / static_cast<double>(in[0].shape.size())};
        });
    check_op(
        runtime, {z, target}, [](const Tensors& in) { return logit_row_norm(in[0], in[1]); },
        [](const Arrays& in) {
          const Rows a = rows_of(in[0]), b = rows_of(in[1]);
          return mean_over_rows(in[0], [&](int i) { return std::sqrt(squared_distance(a[i], b[i])); });
        });
    check_op(
        runtime, {z, target}, [](const Tensors& in) { return logit_kl(in[0], in[1], 2); },
        [](const Arrays& in) {
          const Rows a = rows_of(in[0], 0.5), b = rows_of(in[1], 0.5);
          return mean_over_rows(in[0], [&](int i) {
            const double lse_a = log_sum_exp(a[i]), lse_b = log_sum_exp(b[i]);
            double sum = 0;
            for (size_t c = 0; c < a[i].size(); ++c)
              sum += std::exp(b[i][c] - lse_b) * (b[i][c] - lse_b - a[i][c] + lse_a);
            return sum;
          });
        });
  }
}

TEST_CASE("the pair losses match their definitions and finite differences") {
  Runtime runtime = isolating_runtime();
  for (const Shape& shape : {Shape{3, 4}, Shape{33, 20}, Shape{75, 61}}) {
    INFO(shape.to_string());
    const Array z = Array::random(shape);
    check_op(
        runtime, {z, Array::random_indices(shape[0], shape[0] * 2 / 3)},
        [](const Tensors& in) { return supcon(in[0], in[1], 0.25); },
        [](const Arrays& in) { return reference_supcon(in[0], &in[1], 0.25); });
    check_op(
        runtime, {z}, [](const Tensors& in) { return supcon(in[0], {}, 0.5); },
        [](const Arrays& in) { return reference_supcon(in[0], nullptr, 0.5); });
    check_op(
        runtime, {z, Array::random(shape)}, [](const Tensors& in) { return discrepancy(in[0], in[1]); },
        reference_discrepancy);
  }
}

TEST_CASE("a NaN among the logits reaches every loss") {
  Runtime runtime = isolating_runtime();
  Array z = Array::random({4, 5});
  z.values[7] = NAN;
  const auto losses = evaluate(runtime, {z, Array::random({4, 5}), Array::random_indices(4, 2)}, [](const Tensors& in) {
    return Tensors{cross_entropy(in[0], in[2]), logit_mse(in[0], in[1]),   logit_row_norm(in[0], in[1]),
                   logit_kl(in[0], in[1], 2),   logit_kl(in[1], in[0], 2), supcon(in[0], in[2], 1),
                   discrepancy(in[0], in[1]),   discrepancy(in[1], in[0])};
  });
  for (const Values& loss : losses) CHECK(std::isnan(loss[0]));
}

}  // namespace holdfast::testing
