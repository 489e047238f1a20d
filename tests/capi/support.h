// Tiny domains, and handles that free themselves. Everything runs on one thread a call, which ThreadSanitizer needs.
#pragma once

#include <doctest/doctest.h>
#include <holdfast/holdfast.h>

#include <memory>
#include <string>
#include <vector>

#define REQUIRE_OK(call) REQUIRE_MESSAGE((call) == HOLDFAST_OK, std::string(holdfast_last_error()))
#define CHECK_FAILS(call, status, part)                              \
  do {                                                               \
    CHECK((call) == (status));                                       \
    const std::string message = holdfast_last_error();               \
    CHECK_MESSAGE(message.find(part) != std::string::npos, message); \
  } while (false)
#define CHECK_REFUSED(call, part) CHECK_FAILS(call, HOLDFAST_BAD_ARGUMENT, part)

namespace holdfast::testing {

using LearnerHandle = std::shared_ptr<holdfast_learner>;
using PredictorHandle = std::shared_ptr<holdfast_predictor>;

inline constexpr const char* kOnCpu[] = {"device", "cpu", "threads", "1", "precision", "fp32", nullptr};

inline std::vector<uint8_t> noise(size_t count, uint32_t seed) {
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes) byte = (seed = seed * 1664525 + 1013904223) >> 24;
  return bytes;
}

struct TinyDomain {
  static constexpr int kSide = 8, kTrain = 12, kTest = 4, kBytes = 3 * kSide * kSide;

  TinyDomain(const char* name, uint32_t seed, std::vector<const char*> names = {"a", "b"})
      : classes(std::move(names)), pixels(noise((kTrain + kTest) * kBytes, seed)) {
    for (int i = 0; i < kTrain + kTest; ++i) {
      pictures.push_back({.format = HOLDFAST_RGB, .data = &pixels[i * kBytes], .width = kSide, .height = kSide});
      labels.push_back(i % static_cast<int>(classes.size()));
    }
    domain = {name,
              classes.data(),
              static_cast<int32_t>(classes.size()),
              {pictures.data(), labels.data(), kTrain},
              {&pictures[kTrain], &labels[kTrain], kTest}};
  }
  TinyDomain(const TinyDomain&) = delete;

  std::vector<const char*> classes;
  std::vector<uint8_t> pixels;
  std::vector<holdfast_picture> pictures;
  std::vector<int32_t> labels;
  holdfast_domain domain;
};

inline LearnerHandle new_learner() {
  const char* options[] = {"device", "cpu", "threads", "1", "precision",  "fp32", "method", "der++",
                           "width",  "4",   "epochs",  "2", "batch-size", "4",    nullptr};
  holdfast_learner* learner = nullptr;
  REQUIRE_OK(holdfast_learner_create(options, &learner));
  return {learner, holdfast_learner_destroy};
}

inline holdfast_status learn(const LearnerHandle& learner, const holdfast_domain& domain,
                             holdfast_options options = nullptr) {
  return holdfast_learn(learner.get(), &domain, 1, options, nullptr, nullptr);
}

inline PredictorHandle predictor_of(const LearnerHandle& learner) {
  holdfast_predictor* predictor = nullptr;
  REQUIRE_OK(holdfast_learner_predictor(learner.get(), kOnCpu, &predictor));
  return {predictor, holdfast_predictor_destroy};
}

// Empty if the call fails.
inline std::vector<float> logits_of(const PredictorHandle& predictor, const std::vector<holdfast_picture>& pictures) {
  std::vector<float> logits(pictures.size() * holdfast_predictor_info(predictor.get())->logit_count);
  if (holdfast_predict(predictor.get(), pictures.data(), std::ssize(pictures), nullptr, logits.data()) != 0) return {};
  return logits;
}

}  // namespace holdfast::testing
