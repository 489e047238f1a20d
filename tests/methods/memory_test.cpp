#include <cmath>
#include <cstring>
#include <set>

#include "engine/ops/math.h"
#include "methods/core/quota_memory.h"
#include "methods/core/reservoir.h"
#include "tests/methods/harness.h"

namespace holdfast::testing {
namespace {

struct Bench {
  Dataset data;
  Runtime runtime{open_test_device(), DType::f32};
  Context context{runtime, data, {.architecture = {.outputs = 1}}, [](const std::string&) {}};
  int steps = 0;

  explicit Bench(const std::vector<int>& domain_sizes) : data(numbered_images(domain_sizes, 9)) {}

  Step& begin(int domain = 0) {
    context.move_to({.task = domain, .batch = ++steps});
    return runtime.executor().begin();
  }

  // Submits the step, and gives the rows of the data set that `replay` holds, after checking their labels.
  std::vector<int> rows_in(const Replay& replay, bool logits_are_rows = false) {
    Step& step = replay.rows.step();
    const auto fed = step.host_values<int32_t>(replay.labels);
    const std::vector labels(fed.begin(), fed.end());
    const Tensor images = context.pipeline().unaugmented(replay);
    assign(step.output(replay.z1.shape()), replay.z1);
    assign(step.output(images.shape()), images);
    runtime.executor().submit();
    const auto values = runtime.executor().collect();
    std::vector<int> rows;
    for (int64_t i = 0; i < replay.size(); ++i) {
      rows.push_back(static_cast<int>(std::lround(255 * values[replay.size() + i * images.shape().row_size()])));
      REQUIRE(labels[i] == rows[i] % 3);
      if (logits_are_rows) REQUIRE(values[i] == rows[i]);
    }
    return rows;
  }

  void offer(Reservoir& memory, std::span<const int32_t> rows) {
    Step& step = begin();
    const Tensor logits = step.input<float>(std::ssize(rows), [&](int64_t i) { return rows[i]; });
    memory.offer(context.images().batch(step, rows), {.z1 = logits.reshape({logits.size(), 1})});
    runtime.executor().submit();
  }
};

// Of a saved memory: how many images each domain has, after checking that they are its own, and distinct.
std::vector<int> shares_in(const TensorFile& saved, const Dataset& data) {
  const std::string &pixels = saved.at("memory/pixels").bytes, &stored = saved.at("memory/domains").bytes;
  std::vector<int64_t> domains(stored.size() / sizeof(int64_t));
  std::memcpy(domains.data(), stored.data(), stored.size());
  std::vector<int> shares(data.domains.size());
  std::set<std::byte> seen;
  for (size_t slot = 0; slot < domains.size(); ++slot) {
    if (domains[slot] == ReplaySlots::kUnused) continue;
    const auto grey = static_cast<std::byte>(pixels[slot * data.size.bytes()]);
    CHECK(seen.insert(grey).second);
    const std::vector<int32_t>& own = data.domains[domains[slot]].train;
    CHECK(std::any_of(own.begin(), own.end(), [&](int row) { return *data.image(row) == grey; }));
    ++shares[domains[slot]];
  }
  return shares;
}

void check_uniform(const std::vector<int>& counts, double trials, double probability) {
  for (const int count : counts)
    CHECK(std::abs(count - trials * probability) < 4 * std::sqrt(trials * probability * (1 - probability)));
}

}  // namespace

TEST_CASE("every image offered to a reservoir is equally likely to stay, with its own label and logits") {
  Bench bench({12});
  std::vector<int> kept(12);
  for (int trial = 0; trial < 300; ++trial) {
    Reservoir memory(bench.context, 3, {.outputs = 1});
    for (const int first : {0, 6}) bench.offer(memory, std::span(bench.data.domains[0].train).subspan(first, 6));
    for (const int row : bench.rows_in(memory.draw(bench.begin(), "all", 5), true)) ++kept[row];
  }
  check_uniform(kept, 300, 0.25);
}

TEST_CASE("a draw is uniform and without replacement, and no larger than the memory") {
  Bench bench({8});
  Reservoir memory(bench.context, 20, {.outputs = 1});
  CHECK(memory.draw(bench.begin(), "early", 3).size() == 0);
  bench.offer(memory, bench.data.domains[0].train);
  CHECK(memory.draw(bench.begin(), "all", 30).size() == 8);
  std::vector<int> drawn(8);
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<int> rows = bench.rows_in(memory.draw(bench.begin(), "some", 3), true);
    REQUIRE(std::set(rows.begin(), rows.end()).size() == 3);
    for (const int row : rows) ++drawn[row];
  }
  check_uniform(drawn, 300, 3.0 / 8);

  Step& step = bench.begin();
  memory.draw(step, "twice", 3);
  CHECK_ERROR(memory.draw(step, "twice", 3), "drew twice");
}

TEST_CASE("quotas are equal, the newest domain gets the remainder, and a small domain's spare room stays unused") {
  Bench bench({30, 2, 30, 30});
  QuotaMemory memory(bench.context, 11, {.outputs = 1});
  const std::vector<std::vector<int>> quotas{{11}, {5, 2}, {3, 2, 5}, {2, 2, 2, 5}};
  std::set<int> before;
  for (int domain = 0; domain < 4; ++domain) {
    bench.begin(domain);
    memory.admit_current_task();
    const std::vector<int> rows = bench.rows_in(memory.slots().read(bench.begin(), "all", memory.order()));
    auto row = rows.begin();
    for (int group = 0; group <= domain; ++group) {
      const std::vector<int32_t>& own = bench.data.domains[group].train;
      for (int i = 0; i < quotas[domain][group]; ++i, ++row) {
        REQUIRE(row != rows.end());
        CHECK((*row >= own.front() && *row <= own.back() && (group == domain || before.contains(*row))));
      }
    }
    before = {rows.begin(), rows.end()};
    CHECK((row == rows.end() && before.size() == rows.size()));
  }
}

TEST_CASE("a tuned memory holds distinct images while there is room, and then equal shares, small domains whole") {
  Dataset data = numbered_images({4, 20, 2, 20}, 9);
  std::copy_n(data.image(0), data.size.bytes(), const_cast<std::byte*>(data.image(3)));   // a copy in its domain
  std::copy_n(data.image(1), data.size.bytes(), const_cast<std::byte*>(data.image(24)));  // and in a later one
  const std::vector<std::vector<int>> shares{{3, 0, 0, 0}, {3, 9, 0, 0}, {3, 8, 1, 0}, {3, 4, 1, 4}};
  for (const Settings& settings : small_runs()) {
    if (settings.at("variant") != "tuned" || !settings.contains("buffer-size")) continue;
    if (settings.at("method") == "icarl") continue;  // it chooses by herding, and shares by class
    INFO(name_of(settings));
    Training training(data, with(settings, {{"buffer-size", "12"}, {"batch-size", "8"}, {"width", "1"}}));
    for (int domain = 0; domain < 4; ++domain) {
      training.learn(domain);
      CHECK(shares_in(training.learner->save().value(), data) == shares[domain]);
    }
  }
}

TEST_CASE("a tuned memory gives a rare class its share, and keeps that as it shrinks") {
  Dataset data = numbered_images({30, 30}, 9);
  for (int row = 0; row < 60; ++row) data.labels[row] = row % 15 < 2 ? 1 : 0;
  Training training(data, {{"method", "er"}, {"epochs", "1"}, {"width", "1"}, {"buffer-size", "8"}});
  for (int domain = 0; domain < 2; ++domain) {
    training.learn(domain);
    const auto labels = training.learner->context().memory()->labels();
    CHECK(std::count(labels.begin(), labels.end(), 1) == 4);
  }
}

TEST_CASE("a tuned memory goes on in mid-domain though the images now lie in other rows") {
  const Dataset data = numbered_images({6, 12}, 9);
  Dataset moved = numbered_images({0, 12}, 9);  // as after `learn`, when only the new domain is loaded
  std::copy_n(data.image(6), 12 * data.size.bytes(), const_cast<std::byte*>(moved.image(0)));
  const Settings settings{{"method", "er"}, {"epochs", "1"}, {"batch-size", "3"}, {"width", "2"}, {"buffer-size", "8"}};
  Training first(data, settings), second(moved, settings);
  first.learn(0);
  first.learner->begin_task(1);
  first.learner->begin_epoch(0);
  first.learner->advance();
  second.learner->load(first.learner->save().value());
  for (Training* training : {&first, &second}) {
    while (training->learner->advance() > 0) continue;
  }
  const TensorFile want = first.learner->save().value(), got = second.learner->save().value();
  for (const auto& named : want.tensors) CHECK(got.at(named.first).bytes == named.second.bytes);
}

}  // namespace holdfast::testing
