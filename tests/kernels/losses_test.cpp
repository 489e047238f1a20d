#include "engine/ops/losses.h"

#include <cmath>
#include <numeric>
#include <set>

#include "bench/reference/losses.h"
#include "engine/io/tensor_file.h"
#include "kernels/base/error.h"
#include "tests/support/check_op.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

constexpr PairForm kForms[] = {PairForm::small, PairForm::tiled};

// A loss of in[0] and in[1], as an op and by its definition.
struct LossCase {
  std::string name;
  std::function<Tensor(const Tensors&)> op;
  std::function<reference::LossValues(const reference::Logits&, const Values&)> exact;
  Array other;
};

std::vector<LossCase> row_losses(const Array& z) {
  const Array target = Array::random(z.shape, z.dtype, -4, 4).as_constant();
  return {{"cross_entropy", [](const Tensors& in) { return cross_entropy(in[0], in[1]); }, reference::cross_entropy,
           Array::random_indices(z.shape[0], z.shape[1])},
          {"logit_mse", [](const Tensors& in) { return logit_mse(in[0], in[1]); }, reference::logit_mse, target},
          {"logit_row_norm", [](const Tensors& in) { return logit_row_norm(in[0], in[1]); }, reference::logit_row_norm,
           target},
          {"logit_kl", [](const Tensors& in) { return logit_kl(in[0], in[1], 2); },
           [](auto& logits, auto& wanted) { return reference::logit_kl(logits, wanted, 2); }, target}};
}

LossCase supcon_case(const Array& labels, double temperature, PairForm form) {
  return {"supcon", [=](const Tensors& in) { return supcon(in[0], in[1], temperature, 1, form); },
          [=](auto& z, auto& classes) { return reference::supcon(z, classes, temperature); }, labels};
}

LossCase discrepancy_case(const Array& z2, PairForm form) {
  return {"discrepancy", [=](const Tensors& in) { return discrepancy(in[0], in[1], form); }, reference::discrepancy,
          z2};
}

std::vector<LossCase> pair_losses(const Array& z, PairForm form) {
  const Array labels = Array::random_indices(z.shape[0], std::max<int64_t>(z.shape[0] * 2 / 3, 1));
  return {supcon_case(labels, 0.25, form),
          {"supcon without labels", [=](const Tensors& in) { return supcon(in[0], {}, 0.5, 1, form); },
           [](auto& logits, auto&) { return reference::supcon(logits, {}, 0.5); }, labels},
          discrepancy_case(Array::random(z.shape, z.dtype), form)};
}

// The loss, then the gradient of each input that has one.
std::vector<Values> evaluate_loss(Runtime& runtime, const Array& z, const LossCase& loss) {
  return evaluate(runtime, {z, loss.other}, [&](const Tensors& in) {
    Tensors results{loss.op(in)};
    for (int i = 0; i < (loss.other.constant ? 1 : 2); ++i) results.push_back(gradient(results[0], in[i]).dense());
    return results;
  });
}

void check_finite_differences(Runtime& runtime, const Array& z, const LossCase& loss, double step) {
  INFO(loss.name, " ", z.shape.to_string());
  check_op(
      runtime, {z, loss.other}, loss.op,
      [&](const Arrays& in) {
        return Values{loss.exact({in[0].values, z.shape[1]}, in[1].values).loss};
      },
      step);
}

// The golden file's tolerances, each row against its own largest value; for bf16, its rounding.
void check_rows(const Values& got, const Values& want, int64_t columns, double floor, DType dtype = DType::f32) {
  REQUIRE(got.size() == want.size());
  double worst = 0;
  for (int64_t at = 0; at < std::ssize(want); at += columns) {
    const auto row = [&](const Values& all) { return Values(all.begin() + at, all.begin() + at + columns); };
    worst = std::max(worst, relative_error(row(got), row(want), floor));
  }
  CHECK(worst <= (dtype == DType::bf16 ? tolerance_for(dtype) : 1e-4));
}

void check_every_element(Runtime& runtime, const Array& z, const LossCase& loss) {
  INFO(loss.name, " ", z.shape.to_string(), " ", name_of(z.dtype));
  std::vector<int64_t> rows(z.shape[0]);
  std::iota(rows.begin(), rows.end(), 0);
  const reference::LossValues want = loss.exact({z.values, z.shape[1], rows}, loss.other.values);
  const std::vector<Values> got = evaluate_loss(runtime, z, loss);
  CHECK(relative_error(got[0], {want.loss}, 1) <= 1e-5);
  for (size_t head = 0; head + 1 < got.size(); ++head) {
    const double floor = 1e-3 / static_cast<double>(z.shape[0]);
    check_rows(got[1 + head], want.gradients[head], z.shape[1], floor, z.dtype);
  }
}

// Row i lies about `spread` from row i % clusters.
Array clustered(const Shape& shape, int clusters, double spread) {
  Array z = Array::random(shape);
  for (int64_t i = clusters * shape[1]; i < shape.size(); ++i) {
    z.values[i] = static_cast<float>(z[i % (clusters * shape[1])] + spread * z[i]);
  }
  return z;
}

Array array_of(const HostTensor& tensor) {
  if (tensor.dtype == "I32") {
    const auto* labels = reinterpret_cast<const int32_t*>(tensor.bytes.data());
    return {{tensor.shape[0]}, {labels, labels + tensor.shape[0]}, DType::i32};
  }
  const std::vector<float> values = tensor.floats();
  return {{tensor.shape[0], std::ssize(values) / tensor.shape[0]}, {values.begin(), values.end()}};
}

Tensor golden_loss(const std::string& kind, const Tensors& in, double temperature, PairForm form) {
  if (kind == "ce") return cross_entropy(in[0], in[1]);
  if (kind == "mse") return logit_mse(in[0], in[1]);
  if (kind == "l2") return logit_row_norm(in[0], in[1]);
  if (kind == "kl") return logit_kl(in[0], in[1], temperature);
  if (kind == "discrepancy") return discrepancy(in[0], in[1], form);
  return supcon(in[0], kind == "supcon_paper" ? in[1] : Tensor(), temperature, temperature / 0.07, form);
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
    const std::string kind = name.substr(0, name.find('.'));
    for (const PairForm form : kForms) {
      const std::vector<Values> got = evaluate(runtime, inputs, [&](const Tensors& in) {
        Tensors results{golden_loss(kind, in, temperature != nullptr ? temperature->floats()[0] : 0, form)};
        for (size_t i = 0; i < gradients.size(); ++i) results.push_back(gradient(results[0], in[i]).dense());
        return results;
      });
      CHECK(relative_error(got[0], {golden.at(name + "loss").floats()[0]}, 1) <= 1e-5);
      for (size_t i = 0; i < gradients.size(); ++i)
        check_rows(got[1 + i], gradients[i].values, inputs[0].shape[1], 1e-3);
    }
  }
}

// On the GPU the shapes take teams of 1 to 32 lanes, in one block and in several.
FP32_AND_BF16_TEST_CASE("the row losses match their definitions and finite differences") {
  Runtime runtime = isolating_runtime();
  for (const Shape& shape : {Shape{1, 2}, Shape{5, 7}, Shape{37, 100}, Shape{9, 64}, Shape{70, 301}}) {
    const Array z = Array::random(shape, dtype, -4, 4);
    for (const LossCase& loss : row_losses(z)) {
      check_every_element(runtime, z, loss);
      if (dtype == DType::f32) check_finite_differences(runtime, z, loss, 1e-5);
    }
  }
}

TEST_CASE("both forms of the pair losses match finite differences") {
  Runtime runtime = isolating_runtime();
  for (const PairForm form : kForms) {
    for (const Shape& shape : {Shape{3, 4}, Shape{33, 20}, Shape{75, 61}}) {
      const Array z = Array::random(shape);
      for (const LossCase& loss : pair_losses(z, form)) check_finite_differences(runtime, z, loss, 1e-7);
    }
  }
}

// Odd and even numbers of tiles, whole and ragged; and more columns than a GPU's registers hold.
FP32_AND_BF16_TEST_CASE("both forms of the pair losses match their definitions") {
  Runtime runtime = isolating_runtime();
  for (const PairForm form : kForms) {
    for (const Shape& shape :
         {Shape{2, 3}, Shape{128, 16}, Shape{131, 9}, Shape{257, 5}, Shape{67, 147}, Shape{5, 1024}}) {
      const Array z = Array::random(shape, dtype);
      for (const LossCase& loss : pair_losses(z, form)) check_every_element(runtime, z, loss);
    }
  }
}

TEST_CASE("at a size where the op picks the tiled form, it is right and repeats bit for bit") {
  Runtime runtime = isolating_runtime();
  const Array z = Array::random({runtime.device().info().is_gpu ? 301 : 2101, 13});
  for (const LossCase& loss : {supcon_case(Array::random_indices(z.shape[0], 7), 0.1, PairForm::automatic),
                               discrepancy_case(Array::random(z.shape), PairForm::automatic)}) {
    check_every_element(runtime, z, loss);
    CHECK(evaluate_loss(runtime, z, loss) == evaluate_loss(runtime, z, loss));
  }
}

FP32_AND_BF16_TEST_CASE("the contrastive loss holds at a temperature of 0.01, even for rows with no near neighbour") {
  Runtime runtime = isolating_runtime();
  for (const PairForm form : kForms) {
    check_every_element(runtime, Array::random({70, 100}, dtype),
                        supcon_case(Array::random_indices(70, 5), 0.01, form));
    const Array opposed{{3, 2}, {1, 0, -1, 0.125, -1, -0.25}, dtype}, labels{{3}, {-7, -7, 1 << 30}, DType::i32, true};
    check_every_element(runtime, opposed, supcon_case(labels, 0.01, form));
  }
}

TEST_CASE("the discrepancy holds for equal and nearly equal rows, within a tile and across tiles") {
  Runtime runtime = isolating_runtime();
  for (const PairForm form : kForms) {
    for (const double spread : {0.0, 0.01, 0.2}) {  // the last lies on both sides of where dot products take over
      INFO("spread ", spread);
      check_every_element(runtime, clustered({90, 19}, 31, spread),
                          discrepancy_case(clustered({90, 19}, 23, spread), form));
    }
  }
}

TEST_CASE("a row under the smallest norm gets its definition's gradient") {
  Runtime runtime = isolating_runtime();
  Array z = Array::random({6, 5});
  for (int c = 0; c < 5; ++c) z.values[c] *= 0x1p-42;
  for (const PairForm form : kForms) {
    for (const LossCase& loss : pair_losses(z, form)) check_every_element(runtime, z, loss);
  }
}

FP32_AND_BF16_TEST_CASE("a NaN among the logits reaches every loss") {
  Runtime runtime = isolating_runtime();
  Array z = Array::random({4, 5}, dtype);
  z.values[7] = NAN;
  for (const PairForm form : kForms) {
    const auto losses =
        evaluate(runtime, {z, Array::random({4, 5}, dtype), Array::random_indices(4, 2)}, [&](const Tensors& in) {
          return Tensors{cross_entropy(in[0], in[2]),     logit_mse(in[0], in[1]),
                         logit_row_norm(in[0], in[1]),    logit_kl(in[0], in[1], 2),
                         logit_kl(in[1], in[0], 2),       supcon(in[0], in[2], 1, 1, form),
                         discrepancy(in[0], in[1], form), discrepancy(in[1], in[0], form)};
        });
    for (const Values& loss : losses) CHECK(std::isnan(loss[0]));
  }
}

TEST_CASE("a loss refuses what is past its limits") {
  Runtime runtime = isolating_runtime();
  Step& step = runtime.executor().begin();
  const Tensor tall = step.temporary({65537, 2}), z = tall.slice({0, 4097});
  CHECK_THROWS_WITH_AS(discrepancy(tall, tall), "discrepancy takes 0 to 65536 rows, not 65537", Error);
  CHECK_THROWS_WITH_AS(supcon(z, {}, 1, 1, PairForm::small),
                       "the small form of supcon takes at most 4096 rows, not 4097", Error);
  CHECK_THROWS_WITH_AS(supcon(z, {}, 0), "supcon takes a temperature from 1e-6 to 1e6, not 0", Error);
  CHECK_THROWS_WITH_AS(logit_mse(z, step.temporary(z.shape(), DType::bf16)), "logit_mse needs fp32, not bf16", Error);
  CHECK_THROWS_WITH_AS(supcon(step.temporary({4, 0}), {}, 1), "supcon takes 1 to 16777216 columns, not 0", Error);
}

}  // namespace holdfast::testing
