// A host program that uses OpenMP itself.
#include <omp.h>

#include <cmath>

#include "tests/capi/support.h"

namespace holdfast::testing {
namespace {

enum class From { outside, parallel_region };

// The logits after a step on each of two domains, at a size where oneDNN does the stem and two shortcuts.
std::vector<float> learn_two_domains(From first, From second) {
  const char* options[] = {"device",     "cpu", "threads", "2", "precision",  "fp32", "method", "sgd", "width", "16",
                           "image-size", "48",  "epochs",  "1", "batch-size", "12",   nullptr};
  holdfast_learner* created = nullptr;
  REQUIRE_OK(holdfast_learner_create(options, &created));
  const LearnerHandle learner(created, holdfast_learner_destroy);
  const TinyDomain day("day", 1), night("night", 2);
  for (const auto& task : {std::pair{&day, first}, {&night, second}}) {
    const auto call = [&] { CHECK(learn(learner, task.first->domain) == HOLDFAST_OK); };
    if (task.second == From::outside) {
      call();
    } else {
#pragma omp parallel num_threads(2)
      if (omp_get_thread_num() == omp_get_num_threads() - 1) call();
    }
  }
  return logits_of(predictor_of(learner), day.pictures);
}

TEST_CASE("a learner is as right inside the host's parallel region as outside, and may move between them") {
  const std::vector<float> usual = learn_two_domains(From::outside, From::outside);
  REQUIRE(!usual.empty());
  for (const int levels : {1, 2}) {
    omp_set_max_active_levels(levels);
    for (const auto& [first, second] :
         {std::pair{From::outside, From::parallel_region}, {From::parallel_region, From::outside}}) {
      const std::vector<float> logits = learn_two_domains(first, second);
      REQUIRE(logits.size() == usual.size());
      // Another team adds in another order. The reference runs allow their logits as much.
      for (size_t i = 0; i < usual.size(); ++i) CHECK(std::abs(logits[i] - usual[i]) <= 0.002);
    }
  }
}

TEST_CASE("the host's OpenMP settings change no bit, and are left as they were") {
  const std::vector<float> usual = learn_two_domains(From::outside, From::outside);
  omp_set_num_threads(1);  // with this, libgomp's dynamic teams have one thread
  omp_set_dynamic(1);
  CHECK(learn_two_domains(From::outside, From::outside) == usual);
  CHECK(omp_get_max_threads() == 1);
  CHECK(omp_get_dynamic() != 0);
  omp_set_dynamic(0);
}

}  // namespace
}  // namespace holdfast::testing
