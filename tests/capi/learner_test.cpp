#include <cmath>
#include <fstream>
#include <functional>
#include <thread>

#include "tests/capi/support.h"
#include "tests/support/scratch.h"

namespace holdfast::testing {
namespace {

namespace fs = std::filesystem;
using OnProgress = std::function<int(const holdfast_progress&)>;

holdfast_status learn_watched(const LearnerHandle& learner, const holdfast_domain& domain, OnProgress callback) {
  const auto call = [](const holdfast_progress* now, void* user) { return (*static_cast<OnProgress*>(user))(*now); };
  return holdfast_learn(learner.get(), &domain, 1, nullptr, call, &callback);
}

LearnerHandle load(const fs::path& folder) {
  holdfast_learner* learner = nullptr;
  REQUIRE_OK(holdfast_learner_load(folder.c_str(), nullptr, &learner));
  return {learner, holdfast_learner_destroy};
}

// The model and the steps that led to it.
std::string outcome_of(const LearnerHandle& learner) {
  const ScratchFolder folder;
  REQUIRE_OK(holdfast_learner_save(learner.get(), folder.path().c_str()));
  std::string bytes;
  for (const char* name : {"model.safetensors", "steps.csv"}) {
    std::ifstream file(folder / name);
    REQUIRE(file.peek() != EOF);
    bytes.append(std::istreambuf_iterator<char>(file), {});
  }
  return bytes;
}

struct TwoDomains {
  const TinyDomain first{"first", 1}, second{"second", 2};
  const ScratchFolder folder;
  const LearnerHandle learner = new_learner();

  TwoDomains() { REQUIRE_OK(learn(learner, first.domain)); }

  std::string undisturbed() const {
    const LearnerHandle other = new_learner();
    const holdfast_domain both[] = {first.domain, second.domain};
    REQUIRE_OK(holdfast_learn(other.get(), both, 2, nullptr, nullptr, nullptr));
    return outcome_of(other);
  }
};

TEST_CASE("16-bit files of a 10-bit camera are learnt and classified like their 8-bit copies") {
  const TinyDomain plain("day", 1);
  TinyDomain deep("day", 1);
  std::vector<std::string> files(deep.pictures.size(), "P3 8 8 65535");
  for (size_t i = 0; i < files.size(); ++i) {
    for (int at = 0; at < TinyDomain::kBytes; ++at)
      files[i] += ' ' + std::to_string(4 * deep.pixels[i * TinyDomain::kBytes + at]);
    deep.pictures[i] = {.format = HOLDFAST_ENCODED, .data = files[i].data(), .size = files[i].size()};
  }
  const LearnerHandle of_plain = new_learner(), of_deep = new_learner();
  REQUIRE_OK(learn(of_plain, plain.domain));
  REQUIRE_OK(learn(of_deep, deep.domain));
  const PredictorHandle predictor = predictor_of(of_deep);
  CHECK(holdfast_predictor_info(predictor.get())->bit_depth == 10);
  CHECK(logits_of(predictor, deep.pictures) == logits_of(predictor_of(of_plain), plain.pictures));
}

TEST_CASE_FIXTURE(TwoDomains, "a cancel, a failure or a throwing callback leaves the learner as it was") {
  const std::string before = outcome_of(learner);
  const auto cancel = [](const holdfast_progress& now) { return now.epoch; };
  CHECK_FAILS(learn_watched(learner, second.domain, cancel), HOLDFAST_CANCELLED, "cancelled");
  const char* ruinous[] = {"lr", "1e30", nullptr};
  CHECK_FAILS(learn(learner, second.domain, ruinous), HOLDFAST_DIVERGED, "diverged");
  CHECK_FAILS(learn_watched(learner, second.domain, [](const holdfast_progress&) -> int { throw 1; }),
              HOLDFAST_INTERNAL_ERROR, "callback");
  CHECK(holdfast_learner_summary(learner.get())->domain_count == 1);
  CHECK((outcome_of(learner) == before));
  REQUIRE_OK(learn(learner, second.domain));
  CHECK((outcome_of(learner) == undisturbed()));
}

TEST_CASE("with the option tasks the classes are dealt into tasks, and a later call's new classes make another") {
  const TinyDomain first{"first", 1, {"a", "b", "c", "d"}}, second{"second", 2, {"e"}};
  const LearnerHandle learner = new_learner();
  const char* options[] = {"tasks", "2", nullptr};
  REQUIRE_OK(learn(learner, first.domain, options));
  CHECK_REFUSED(learn(learner, first.domain), "only new classes");
  holdfast_domain more[] = {second.domain, first.domain};
  more[1].name = "task1";
  more[1].train = {};
  REQUIRE_OK(holdfast_learn(learner.get(), more, 2, nullptr, nullptr, nullptr));
  const holdfast_summary* summary = holdfast_learner_summary(learner.get());
  REQUIRE(summary->domain_count == 3);
  for (int task = 0; task < 3; ++task) CHECK(summary->task_accuracy[task] >= summary->accuracy[task]);
  CHECK(summary->task_accuracy[2] == 1);
}

TEST_CASE_FIXTURE(TwoDomains, "a run saved between batches goes on to the same bits") {
  std::vector<double> done;
  const auto save_and_cancel = [&](const holdfast_progress& now) {
    CHECK(std::string(now.domain) == "second");
    done.push_back(now.done);
    CHECK_REFUSED(learn(learner, second.domain), "already learning");
    CHECK(holdfast_learner_save(learner.get(), folder.path().c_str()) == HOLDFAST_OK);
    return now.epoch;
  };
  CHECK(learn_watched(learner, second.domain, save_and_cancel) == HOLDFAST_CANCELLED);
  REQUIRE(done.size() == 4);
  CHECK(done.back() == doctest::Approx(4.0 / 6));

  const LearnerHandle loaded = load(folder.path());
  CHECK(holdfast_learner_summary(loaded.get())->is_finished == 0);
  CHECK_FAILS(learn(loaded, first.domain), HOLDFAST_BAD_DATA, "have changed");
  const char* as_before[] = {"epochs", "2", nullptr};
  REQUIRE_OK(learn(loaded, second.domain, as_before));
  CHECK((outcome_of(loaded) == undisturbed()));

  // The learner that was cancelled may still put its finished run back.
  REQUIRE_OK(holdfast_learner_save(learner.get(), folder.path().c_str()));
  CHECK((outcome_of(load(folder.path())) == outcome_of(learner)));
}

TEST_CASE_FIXTURE(TwoDomains, "saving replaces only a run that this learner loaded or saved") {
  REQUIRE_OK(holdfast_learner_save(learner.get(), folder.path().c_str()));
  const LearnerHandle later = load(folder.path());
  REQUIRE_OK(learn(later, second.domain));
  REQUIRE_OK(holdfast_learner_save(later.get(), folder.path().c_str()));
  CHECK_REFUSED(holdfast_learner_save(learner.get(), folder.path().c_str()), "neither loaded nor saved");
  CHECK((outcome_of(load(folder.path())) == undisturbed()));
  CHECK_FAILS(holdfast_learner_save(learner.get(), (folder / "steps.csv/run").c_str()), HOLDFAST_BAD_DATA, "steps.csv");
}

TEST_CASE_FIXTURE(TwoDomains, "classes are matched by name or by number, and new ones are announced") {
  std::string notices;
  const auto note = [](const char* text, void* all) { *static_cast<std::string*>(all) += text; };
  REQUIRE_OK(holdfast_learner_on_notice(learner.get(), note, &notices));
  const TinyDomain named("named", 3, {"c", "a"});
  REQUIRE_OK(learn(learner, named.domain));
  CHECK(notices.find("'c' is new to the run, and takes the index 2") != std::string::npos);

  TinyDomain numbered("numbered", 4, {"", "", "", ""});
  numbered.domain.classes = nullptr;
  numbered.domain.class_count = 0;
  REQUIRE_OK(learn(learner, numbered.domain));
  const holdfast_summary& summary = *holdfast_learner_summary(learner.get());
  CHECK(std::vector<std::string>(summary.classes, summary.classes + summary.class_count) ==
        std::vector<std::string>{"a", "b", "c", "3"});
  CHECK(holdfast_predictor_info(predictor_of(learner).get())->logit_count == 4);
}

TEST_CASE_FIXTURE(TwoDomains, "a domain is scored when its test images are given") {
  holdfast_domain both[] = {second.domain, first.domain};
  both[0].test = both[1].train = {};
  REQUIRE_OK(holdfast_learn(learner.get(), both, 2, nullptr, nullptr, nullptr));
  std::vector<holdfast_guess> guesses(TinyDomain::kTest);
  const holdfast_samples& test = first.domain.test;
  REQUIRE_OK(holdfast_predict(predictor_of(learner).get(), test.pictures, test.count, guesses.data(), nullptr));
  double right = 0;
  for (int i = 0; i < test.count; ++i) right += guesses[i].label == test.labels[i] ? 1 : 0;
  const holdfast_summary* summary = holdfast_learner_summary(learner.get());
  REQUIRE(summary->domain_count == 2);
  CHECK(summary->accuracy[0] == right / test.count);
  CHECK(std::isnan(summary->accuracy[1]));

  REQUIRE_OK(learn(learner, first.domain));
  summary = holdfast_learner_summary(learner.get());
  CHECK(summary->domain_count == 2);
  CHECK(!std::isnan(summary->accuracy[0]));
}

TEST_CASE_FIXTURE(TwoDomains, "an image that was trained on is not scored") {
  holdfast_domain leaky = second.domain;
  leaky.test = first.domain.train;
  REQUIRE_OK(learn(learner, leaky));
  CHECK(std::isnan(holdfast_learner_summary(learner.get())->accuracy[1]));
}

TEST_CASE_FIXTURE(TwoDomains, "learners on several threads do not disturb each other") {
  const LearnerHandle other = new_learner();
  std::thread beside([&] {
    for (const TinyDomain* tiny : {&first, &second}) CHECK(learn(other, tiny->domain) == HOLDFAST_OK);
  });
  CHECK(learn(learner, second.domain) == HOLDFAST_OK);
  beside.join();
  CHECK((outcome_of(other) == outcome_of(learner)));
}

TEST_CASE("bad options and handles are refused") {
  holdfast_learner* learner = nullptr;
  const auto create = [&](std::vector<const char*> options) {
    options.push_back(nullptr);
    return holdfast_learner_create(options.data(), &learner);
  };
  CHECK_REFUSED(create({"epoch", "1"}), "epochs");
  CHECK_REFUSED(create({"epochs", "many"}), "many");
  CHECK_REFUSED(create({"epochs"}), "no value");
  CHECK_REFUSED(create({"--epochs", "1"}), "dashes");
  CHECK_REFUSED(create({"out", "runs/a"}), "concerns files");
  CHECK_REFUSED(holdfast_learner_create(nullptr, nullptr), "null");
  CHECK_REFUSED(holdfast_learner_load(nullptr, nullptr, &learner), "folder is null");
  CHECK_FAILS(holdfast_learner_load(ScratchFolder().path().c_str(), nullptr, &learner), HOLDFAST_BAD_DATA, "not a run");
  CHECK(learner == nullptr);
  CHECK_REFUSED(learn(nullptr, {}), "learner is null");
  CHECK_REFUSED(holdfast_learn(new_learner().get(), nullptr, 1, nullptr, nullptr, nullptr), "domains is null");
  CHECK_REFUSED(holdfast_learner_save(new_learner().get(), ScratchFolder().path().c_str()), "nothing to save");
  holdfast_predictor* predictor = nullptr;
  CHECK_REFUSED(holdfast_learner_predictor(new_learner().get(), nullptr, &predictor), "no model");
}

TEST_CASE("a bad domain is refused, naming the fault") {
  const LearnerHandle learner = new_learner();
  const auto spoilt = [&](const std::function<void(TinyDomain&)>& spoil) {
    TinyDomain tiny("d", 1);
    spoil(tiny);
    return learn(learner, tiny.domain);
  };
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.labels[3] = 2; }), "d's training image 3: its label is 2");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.labels.back() = -1; }), "d's test image 3: its label is -1");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.domain.train.labels = nullptr; }), "labels");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.domain.test.pictures = nullptr; }), "test images is null");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.domain.train.count = -1; }), "is -1");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.domain.train.count = INT64_MAX; }), "20000000");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.domain.train.count = 0; }), "no training images");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.domain.name = nullptr; }), "name is null");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.domain.classes = nullptr; }), "class_count of 2");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.classes[1] = "a"; }), "twice");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.classes[1] = "caf\xE9"; }), "class 1 is not in UTF-8");
  CHECK_REFUSED(spoilt([](TinyDomain& d) { d.pictures[5].height = 7; }), "image-size");
  CHECK(spoilt([](TinyDomain& d) { d.classes[1] = "café 写真 🙂"; }) == HOLDFAST_OK);
}

}  // namespace
}  // namespace holdfast::testing
