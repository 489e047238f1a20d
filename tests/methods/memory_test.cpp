#include <cmath>
#include <set>

#include "engine/ops/plain.h"
#include "methods/common/quota_memory.h"
#include "methods/common/reservoir.h"
#include "tests/methods/harness.h"

namespace holdfast::testing {
namespace {

struct Bench {
  Dataset data;
  Runtime runtime{open_test_device(), DType::f32};
  Context context{runtime, data, {.architecture = {.outputs = 1}}, [](const std::string&) {}};
  int steps = 0;

  explicit Bench(const std::vector<int>& domain_sizes) : data(numbered_pictures(domain_sizes, 9)) {}

  Step& begin(int domain = 0) {
    context.move_to({.domain = domain, .batch = ++steps});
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
    memory.offer(context.pictures().batch(step, rows), {.z1 = logits.reshape({logits.size(), 1})});
    runtime.executor().submit();
  }
};

void check_uniform(const std::vector<int>& counts, double trials, double probability) {
  for (const int count : counts)
    CHECK(std::abs(count - trials * probability) < 4 * std::sqrt(trials * probability * (1 - probability)));
}

}  // namespace

TEST_CASE("every picture offered to a reservoir is equally likely to stay, with its own label and logits") {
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
    memory.admit_current_domain();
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

}  // namespace holdfast::testing
