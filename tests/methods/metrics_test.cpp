#include "methods/trainer/metrics.h"

#include <doctest/doctest.h>

#include <cmath>

namespace holdfast {

TEST_CASE("the metrics of a matrix worked out by hand") {
  // The first domain loses a quarter of its accuracy, the second gains, and the third was never learnt.
  const Metrics metrics = Metrics::of(
      {{0.8, 0.1, 0.1, 0.1}, {0.7, 0.5, 0.1, 0.1}, {0.7, 0.4, 0, 0.1}, {0.6, 0.55, 0, 0.85}}, {{0}, {1}, {2}, {3}}, 20);
  CHECK(metrics.last_accuracy == doctest::Approx(0.5));
  CHECK(metrics.backward_transfer.value() == doctest::Approx(-0.05));
  CHECK(metrics.forgetting.value() == doctest::Approx(0.25 / 3));
  CHECK(metrics.average_forgetting.value() == doctest::Approx((0.2 - 0.05) / 3));
  CHECK(metrics.forward_transfer.value() == doctest::Approx(0.05));
  CHECK(metrics.average_incremental_accuracy.value() == doctest::Approx((0.8 + 0.6 + 1.1 / 3 + 0.5) / 4));
}

TEST_CASE("a fall from a later best is forgetting, and one from before the domain was learnt is not") {
  const Metrics metrics = Metrics::of({{0.5, 0.9, 0}, {0.67, 0.6, 0}, {0.56, 0.6, 1}}, {{0}, {1}, {2}}, 2);
  CHECK(metrics.forgetting.value() == 0);
  CHECK(metrics.average_forgetting.value() == doctest::Approx(0.11 / 2));
}

TEST_CASE("a domain that is learnt again counts once, from its latest task") {
  const Metrics metrics = Metrics::of({{0.6, 0.3}, {0.5, 0.9}, {0.8, 0.7}, {0.7, 0.9}}, {{0}, {1}, {0}, {1}}, 4);
  CHECK(metrics.last_accuracy == doctest::Approx(0.8));
  CHECK(metrics.backward_transfer.value() == doctest::Approx(-0.1));
  CHECK(metrics.forward_transfer.value() == doctest::Approx(0.05));
}

TEST_CASE("intervals are Wilson's, and differences Newcombe's") {
  const Interval some = Interval::of(81.0 / 263, 263), none = Interval::of(0, 20);
  CHECK(some.low == doctest::Approx(0.2553).epsilon(1e-4));
  CHECK(some.high == doctest::Approx(0.3662).epsilon(1e-4));
  CHECK((none.low == 0 && none.high == doctest::Approx(0.1611).epsilon(1e-4)));
  CHECK(Interval::of(0.8, 70).is_clearly_above(Interval::of(0.6, 80)));
  CHECK_FALSE(Interval::of(0.8, 20).is_clearly_above(Interval::of(0.6, 20)));
  const Interval mean = Interval::mean(std::vector(4, some));
  CHECK(mean.high - mean.value == doctest::Approx((some.high - some.value) / 2));
}

TEST_CASE("chance is beaten neither by luck nor by always naming the largest class") {
  CHECK(chance_not_beaten(std::vector<Score>{{{20, 20}, {13, 11}}}) == 0.5);
  CHECK(chance_not_beaten(std::vector<Score>{{{980, 0, 20}, {980, 0, 0}}}) == 0.5);
  CHECK_FALSE(chance_not_beaten(std::vector<Score>{{{200, 200}, {130, 110}}}));
  CHECK_FALSE(chance_not_beaten(std::vector<Score>{{{100, 2}, {100, 2}}, {}}));
}

TEST_CASE("a drop of one earlier domain is seen, though the means rise") {
  const std::vector before{Interval::of(0.9, 200), Interval::of(0.5, 200), Interval::of(0, 4)};
  const std::vector after{Interval::of(0.7, 200), Interval::of(0.8, 200), Interval::of(1, 4)};
  const Drop drop = Drop::of(std::vector{0, 1}, before, after).value();
  CHECK((drop.worst == 0 && drop.is_clear() && drop.after.value > drop.before.value));
  CHECK_FALSE(Drop::of(std::vector{1}, before, after));
}

TEST_CASE("after one domain there is an accuracy, and nothing to have forgotten") {
  const Metrics metrics = Metrics::of({{0.8, 0.1}}, {{0}, {1}}, 2);
  CHECK((metrics.last_accuracy == 0.8 && !metrics.backward_transfer && !metrics.forgetting));
}

TEST_CASE("domains learnt together are each measured from that task") {
  const Metrics metrics = Metrics::of({{0.8, 0.5, 0.1, 0.1}, {0.4, 0.5, 0.9, 0.6}}, {{0, 1}, {2, 3}}, 2);
  CHECK(metrics.last_accuracy == doctest::Approx(0.6));
  CHECK(metrics.backward_transfer.value() == doctest::Approx(-0.2));
  CHECK(metrics.forgetting.value() == doctest::Approx(0.25));
}

TEST_CASE("a domain that was not measured leaves no mean, rather than a flattering one") {
  const Metrics metrics = Metrics::of({{0.8, 0.1}, {NAN, 0.9}}, {{0}, {1}}, 2);
  CHECK((std::isnan(metrics.last_accuracy) && !metrics.backward_transfer && !metrics.forgetting));
}

TEST_CASE("always answering the large class scores well only in plain accuracy") {
  const Score score{.images = {98, 0, 2}, .right = {98, 0, 0}};
  CHECK((score.accuracy() == 0.98 && score.balanced_accuracy() == 0.5 && score.is_uneven()));
  CHECK((score.recall(0) == 1 && !score.recall(1) && score.recall(2) == 0));
  CHECK_FALSE(Score{.images = {10, 0, 6}}.is_uneven());
}

}  // namespace holdfast
