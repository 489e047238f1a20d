#include "methods/training/metrics.h"

#include <doctest/doctest.h>

#include <cmath>

namespace holdfast {

TEST_CASE("the metrics of a matrix worked out by hand") {
  // The first domain loses a quarter of its accuracy, the second gains, and the third was never learnt.
  const Metrics metrics =
      Metrics::of({{0.8, 0.1, 0.1, 0.1}, {0.7, 0.5, 0.1, 0.1}, {0.7, 0.4, 0, 0.1}, {0.6, 0.55, 0, 0.85}}, {0, 1, 2, 3});
  CHECK(metrics.last_accuracy == doctest::Approx(0.5));
  CHECK(metrics.backward_transfer.value() == doctest::Approx(-0.05));
  CHECK(metrics.forgetting.value() == doctest::Approx(0.25 / 3));
}

TEST_CASE("after one domain there is an accuracy, and nothing to have forgotten") {
  const Metrics metrics = Metrics::of({{0.8, 0.1}}, {0, 1});
  CHECK((metrics.last_accuracy == 0.8 && !metrics.backward_transfer && !metrics.forgetting));
}

TEST_CASE("domains learnt together are each measured from that lesson") {
  const Metrics metrics = Metrics::of({{0.8, 0.5, 0.1, 0.1}, {0.4, 0.5, 0.9, 0.6}}, {0, 0, 1, 1});
  CHECK(metrics.last_accuracy == doctest::Approx(0.6));
  CHECK(metrics.backward_transfer.value() == doctest::Approx(-0.2));
  CHECK(metrics.forgetting.value() == doctest::Approx(0.25));
}

TEST_CASE("a domain that was not measured leaves no mean, rather than a flattering one") {
  const Metrics metrics = Metrics::of({{0.8, 0.1}, {NAN, 0.9}}, {0, 1});
  CHECK((std::isnan(metrics.last_accuracy) && !metrics.backward_transfer && !metrics.forgetting));
}

TEST_CASE("always answering the large class scores well only in plain accuracy") {
  const Score score{.pictures = {98, 0, 2}, .right = {98, 0, 0}};
  CHECK((score.accuracy() == 0.98 && score.balanced_accuracy() == 0.5 && score.is_uneven()));
  CHECK((score.recall(0) == 1 && !score.recall(1) && score.recall(2) == 0));
  CHECK_FALSE(Score{.pictures = {10, 0, 6}}.is_uneven());
}

}  // namespace holdfast
