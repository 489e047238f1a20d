// Tasks of classes, and the two methods that are made for them, against their papers' formulas in double precision.
#include <cmath>
#include <set>

#include "data/scenario/tasks.h"
#include "engine/ops/math.h"
#include "methods/core/replay_slots.h"
#include "tests/methods/harness.h"

namespace holdfast::testing {
namespace {

using Rows = std::vector<int32_t>;
using Matrix = std::vector<Values>;

// One domain of noise, in which class c has counts[c] images, dealt into tasks. It is tested on its training images.
Dataset noise_in_tasks(const std::vector<int>& counts, int tasks) {
  Dataset data = numbered_images({std::reduce(counts.begin(), counts.end())}, 9);
  data.classes.resize(counts.size());
  data.labels.clear();
  for (int32_t label = 0; const int count : counts) data.labels.insert(data.labels.end(), count, label++);
  Random random(0, "pixels");
  for (int64_t row = 0; row < data.rows(); ++row) {
    const int64_t brightest = 32 + random.below(224);
    std::generate_n(const_cast<std::byte*>(data.image(row)), data.size.bytes(),
                    [&] { return static_cast<std::byte>(random.below(brightest)); });
  }
  if (tasks > 0) split_into_tasks(data, {}, tasks);
  return data;
}

// A step is then plain gradient descent, and each image's outputs are those that evaluation gives it.
Settings plain(const char* method, const char* variant, const Settings& more) {
  return with({{"method", method},
               {"variant", variant},
               {"width", "4"},
               {"epochs", "2"},
               {"augment", "none"},
               {"batch-norm", "frozen"},
               {"lr", "0.05"},
               {"lr-schedule", "constant"},
               {"momentum", "0"},
               {"weight-decay", "0"},
               {"clip-norm", "0"},
               {"replay-batch-size", "100"}},
              more);
}

Matrix outputs_of(Training& training, const Rows& rows, Tensor Outputs::*part) {
  Context& context = training.learner->context();
  Step& step = context.executor().begin();
  const Tensor images = context.pipeline().unaugmented(context.images().batch(step, rows));
  const Tensor values = training.learner->method().working().forward(Statistics::running, images)[0].*part;
  assign(step.output(values.shape()), values);
  const int64_t width = values.shape()[1];
  context.executor().submit();
  const std::span<const float> flat = context.executor().collect();
  Matrix matrix;
  for (auto row = flat.begin(); row != flat.end(); row += width) matrix.emplace_back(row, row + width);
  return matrix;
}

Rows rows_in_memory(Training& training, const Dataset& data) {
  const std::string pixels = training.learner->save().value().at("memory/pixels").bytes;
  const ReplaySlots& memory = *training.learner->context().memory();
  Rows rows;
  for (int32_t row = 0; row < data.rows(); ++row) {
    const std::string_view image(reinterpret_cast<const char*>(data.image(row)), data.size.bytes());
    for (int slot = 0; slot < memory.capacity(); ++slot) {
      const bool holds_it = pixels.compare(slot * image.size(), image.size(), image) == 0;
      if (holds_it && memory.tasks()[slot] != ReplaySlots::kUnused) rows.push_back(row);
    }
  }
  return rows;
}

// Takes a step, and returns the gradient of a head's bias, which is the sum over images of that of their logits.
Values step_gradient(Training& training, const std::string& bias) {
  const auto current = [&] { return training.learner->method().working().save().at(bias).floats(); };
  const std::vector<float> before = current();
  training.learner->advance();
  training.learner->finish_steps();
  Values gradient;
  for (const float after : current()) gradient.push_back((before[gradient.size()] - after) / 0.05);
  return gradient;
}

// The mean of -log (exp z[label] / the sum of exp z over `classes`). Adds its gradient, summed over the rows.
double cross_entropy_among(const std::set<int>& classes, const Matrix& z, const Dataset& data, const Rows& rows,
                           Values& gradient) {
  const auto count = static_cast<double>(rows.size());
  double loss = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    double total = 0;
    for (const int c : classes) total += std::exp(z[i][c]);
    for (const int c : classes) gradient[c] += (std::exp(z[i][c]) / total - (c == data.labels[rows[i]])) / count;
    loss += (std::log(total) - z[i][data.labels[rows[i]]]) / count;
  }
  return loss;
}

double distance_between(const Values& a, const Values& b) {
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) squares += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(squares);
}

Values normalized(Values vector) {
  const double length = distance_between(vector, Values(vector.size()));
  for (double& value : vector) value /= length;
  return vector;
}

Values mean_feature(const Matrix& features, const Rows& rows) {
  Values mean(features[0].size());
  for (const int32_t row : rows) {
    const Values feature = normalized(features[row]);
    for (size_t i = 0; i < mean.size(); ++i) mean[i] += feature[i] / static_cast<double>(rows.size());
  }
  return mean;
}

// iCaRL's Algorithm 4, as it is written.
Rows herded(const Matrix& features, Rows left, size_t count) {
  const Values mean = mean_feature(features, left);
  Rows chosen;
  const auto distance_with = [&](int32_t row) {
    Rows more = chosen;
    more.push_back(row);
    return distance_between(mean, mean_feature(features, more));
  };
  while (chosen.size() < count) {
    chosen.push_back(std::ranges::min(left, {}, distance_with));
    std::erase(left, chosen.back());
  }
  return chosen;
}

Rows rows_of_class(const Dataset& data, int32_t label, Rows rows) {
  std::erase_if(rows, [&](int32_t row) { return data.labels[row] != label; });
  return rows;
}

Rows all_rows(const Dataset& data) {
  Rows rows(data.rows());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace

TEST_CASE("the classes that have images are dealt in order, and the first tasks get the spare ones") {
  const auto dealt = [](const std::vector<int>& counts, const std::vector<Range>& earlier, int count) {
    Dataset data = noise_in_tasks(counts, 0);
    split_into_tasks(data, earlier, count);
    std::string text;
    for (const Domain& task : data.domains) {
      text += fmt::format("{} {}-{} {}; ", task.name, task.classes.begin, task.classes.end, task.train.size());
    }
    return text;
  };
  CHECK(dealt({1, 2, 3, 4, 5}, {}, 3) == "task1 0-2 3; task2 2-4 7; task3 4-5 5; ");
  CHECK(dealt({0, 1, 1, 0, 1, 1, 0}, {}, 2) == "task1 0-3 2; task2 3-6 2; ");
  CHECK(dealt({0, 1, 2, 3}, {{0, 1}, {1, 2}}, 1) == "task2 1-2 1; task3 2-4 5; ");
  CHECK_ERROR(dealt({1, 0, 1}, {}, 3), "only 2 have training images");
  CHECK_ERROR(dealt({1, 1, 0}, {{0, 2}}, 1), "only new classes");
}

TEST_CASE("a class that is still to come cannot win, and with the task known no other task's can") {
  const Dataset data = noise_in_tasks({3, 1, 2, 2}, 2);
  for (const char* variant : {"tuned", "paper"}) {
    const Settings settings{{"method", "sgd"}, {"variant", variant}, {"width", "2"}};
    TensorFile saved = Training(data, settings).learner->save().value();
    saved.tensors["network/fc.bias"] =
        HostTensor::of_floats(std::array<int64_t, 1>{4}, std::array{1e2f, 0.f, 0.f, 1e3f});
    Training training(data, settings);
    training.learner->load(saved);
    const auto score = [&] {
      return training.learner->score(training.learner->context().images(), data.domains[0].test, {0, 2});
    };
    CHECK(score().accuracy() == 0.75);
    training.learner->begin_task(1);
    CHECK(score().accuracy() == 0);
    CHECK(score().task_accuracy() == 0.75);
  }
}

TEST_CASE("a teacher is matched on the classes that it has learnt, and on no others") {
  const Dataset data = noise_in_tasks({2, 2, 2, 2, 2, 2}, 3);
  for (const auto& names : {std::pair{"lwf", "distillation"}, {"clue", "network"}}) {
    const Settings settings{{"method", names.first}, {"width", "2"}, {"epochs", "1"}};
    Training first(data, settings);
    first.learn(0);
    const auto term_with = [&](int output, float change) {
      TensorFile saved = first.learner->save().value();
      HostTensor& bias = saved.tensors["teacher/fc.bias"];
      std::vector<float> values = bias.floats();
      values[output] += change;
      bias = HostTensor::of_floats(bias.shape, values);
      Training second(data, settings);
      second.learner->load(saved);
      second.learn(1);
      return second.latest_term(names.second);
    };
    const double as_it_is = term_with(0, 0);
    CHECK(term_with(1, 5) > as_it_is + 0.01);
    CHECK(term_with(2, 5) == as_it_is);
    CHECK(term_with(5, 5) == as_it_is);
  }
}

TEST_CASE("stored logits rank a class that is added later as low as any that they have") {
  const Settings settings{{"method", "der"}, {"width", "2"}, {"epochs", "1"}, {"buffer-size", "3"}};
  const Dataset data = noise_in_tasks({2, 2}, 1), grown = noise_in_tasks({2, 2, 2}, 2);
  const TensorFile saved = Training(data, settings).learn_all().learner->save().value();
  Training training(grown, settings);
  training.learner->load(saved);
  const std::vector<float> z = saved.at("memory/z1").floats();
  std::vector<float> expected;
  for (const int i : {0, 2, 4}) expected.insert(expected.end(), {z[i], z[i + 1], std::min(z[i], z[i + 1])});
  CHECK(training.learner->save().value().at("memory/z1").floats() == expected);
}

TEST_CASE("every method learns tasks of classes, and goes on from the middle of one to the same bits") {
  if (open_test_device()->info().is_gpu) return;  // which classes count is the host's business
  const Dataset data = noise_in_tasks({3, 2, 4, 1, 3}, 3);
  for (const Settings& eventful : small_runs()) {
    const Settings settings = with(eventful, {{"epochs", "1"}});
    INFO(name_of(settings));
    Training unbroken(data, settings), resumed(data, settings);
    unbroken.learn(0);
    unbroken.learner->begin_task(1);
    unbroken.learner->begin_epoch(0);
    unbroken.learner->advance();
    resumed.learner->load(unbroken.learner->save().value());
    for (Training* training : {&unbroken, &resumed}) {
      while (training->learner->advance() > 0) continue;
      training->learner->end_task();
      training->learn(2);
    }
    CHECK(resumed.losses.back() == unbroken.losses.back());
    CHECK(resumed.logits(all_rows(data)) == unbroken.logits(all_rows(data)));
  }
}

TEST_CASE("ER-ACE's new images compete without the old classes, and its replayed ones with them") {
  const Dataset data = noise_in_tasks({2, 2, 2, 1, 1, 1, 2, 2}, 3);
  for (const char* variant : {"tuned", "paper"}) {
    Training training(data, plain("er-ace", variant, {{"batch-size", "2"}, {"buffer-size", "5"}}));
    training.learn(0);
    training.learner->begin_task(1);
    training.learner->begin_epoch(0);
    Context& context = training.learner->context();
    context.move_to(context.position());
    Rows batch = context.shuffled_rows();
    batch.resize(2);
    const Rows replayed = rows_in_memory(training, data);
    REQUIRE(replayed.size() == 5);

    const bool is_tuned = variant == std::string_view("tuned");
    const std::set<int> for_new =
        is_tuned ? std::set{3, 4, 5, 6, 7} : std::set{data.labels[batch[0]], data.labels[batch[1]]};
    const std::set<int> for_replayed = is_tuned ? std::set{0, 1, 2, 3, 4, 5, 6, 7} : std::set{0, 1, 2, 3, 4, 5};
    Values gradient(8);
    const Values terms{
        cross_entropy_among(for_new, outputs_of(training, batch, &Outputs::z1), data, batch, gradient),
        cross_entropy_among(for_replayed, outputs_of(training, replayed, &Outputs::z1), data, replayed, gradient)};
    CHECK(relative_error(step_gradient(training, "fc.bias"), gradient) < 1e-4);
    CHECK(relative_error(Values{training.latest_term("ce"), training.latest_term("replay_ce")}, terms) < 1e-5);
  }
}

TEST_CASE("iCaRL's sigmoids learn the task's labels, and keep the old classes' earlier outputs") {
  const Dataset data = noise_in_tasks({3, 3, 3, 2, 2, 2}, 3);
  Training training(data, plain("icarl", "paper", {{"buffer-size", "4"}}));
  training.learn(0);
  Rows rows = rows_in_memory(training, data);
  rows.insert(rows.end(), data.domains[1].train.begin(), data.domains[1].train.end());
  REQUIRE(rows.size() == 9);
  const Matrix earlier = outputs_of(training, rows, &Outputs::z2);
  training.learner->begin_task(1);
  training.learner->begin_epoch(0);
  step_gradient(training, "fc2.bias");  // so that the network differs from its teacher
  training.learner->begin_epoch(1);

  const Matrix z = outputs_of(training, rows, &Outputs::z2);
  const auto sigmoid = [](double logit) { return 1 / (1 + std::exp(-logit)); };
  Values terms(2), gradient(6);
  for (size_t i = 0; i < rows.size(); ++i) {
    for (int c = 0; c < 4; ++c) {
      const double g = sigmoid(z[i][c]), target = c < 2 ? sigmoid(earlier[i][c]) : c == data.labels[rows[i]];
      terms[c / 2] -= (target * std::log(g) + (1 - target) * std::log(1 - g)) / 9;
      gradient[c] += (g - target) / 9;
    }
  }
  CHECK(relative_error(step_gradient(training, "fc2.bias"), gradient) < 1e-4);
  CHECK(relative_error(Values{training.latest_term("distillation"), training.latest_term("classification")}, terms) <
        1e-5);
}

TEST_CASE("iCaRL herds its exemplars, keeps the first of them, and names the class with the nearest mean") {
  const Dataset data = noise_in_tasks({9, 8, 7, 1}, 2);
  const Rows all = all_rows(data);
  // With 11 slots: how many exemplars each class has after each task.
  using Counts = std::vector<std::vector<size_t>>;
  for (const auto& [variant, counts] :
       {std::pair{"paper", Counts{{5, 5}, {2, 2, 2, 1}}}, {"tuned", Counts{{6, 5}, {4, 3, 3, 1}}}}) {
    Training training(data, plain("icarl", variant, {{"buffer-size", "11"}}));
    std::vector<Rows> exemplars;
    for (int task = 0; task < 2; ++task) {
      training.learn(task);
      const Matrix features = outputs_of(training, all, &Outputs::features);
      Matrix means;
      for (int label = 0; label < 2 * task + 2; ++label) {
        if (label >= 2 * task)
          exemplars.push_back(herded(features, rows_of_class(data, label, all), counts[task][label]));
        exemplars[label].resize(counts[task][label]);
        CHECK(
            std::ranges::is_permutation(rows_of_class(data, label, rows_in_memory(training, data)), exemplars[label]));
        means.push_back(normalized(mean_feature(features, exemplars[label])));
      }
      // |feature| (1 - distance^2 / 2) falls with the distance, so the largest is the nearest mean's.
      Values logits;
      for (const Values& feature : features) {
        const double length = distance_between(feature, Values(feature.size()));
        for (const Values& mean : means)
          logits.push_back(length * (1 - std::pow(distance_between(normalized(feature), mean), 2) / 2));
      }
      CHECK(relative_error(training.logits(all), logits) < 1e-5);
    }
  }
}

TEST_CASE("without --tasks, iCaRL keeps exemplars of each domain's classes, and never names one that it has not seen") {
  Dataset data = noise_in_tasks({6, 6, 1}, 0);
  data.domains = {{.train = {0, 1, 2, 6, 7, 8}}, {.train = {3, 4, 5, 9, 10, 11}}};
  Training training(data, plain("icarl", "tuned", {{"buffer-size", "4"}}));
  std::set<int32_t> sets;
  for (const int32_t row : rows_in_memory(training.learn_all(), data)) sets.insert(row / 3);
  CHECK(sets == std::set{0, 1, 2, 3});
  CHECK(training.terms.back() == 1);  // the labels alone, since no class is left behind
  CHECK(training.logits(Rows{12})[2] < -100);
}

}  // namespace holdfast::testing
