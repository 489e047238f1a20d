#include "engine/core/options.h"

#include <doctest/doctest.h>

#include "tests/support/scratch.h"

namespace holdfast {
namespace {

struct Example {
  enum class Colour { red, green };
  int epochs = 5;
  double rate = 0.1, momentum = 0;
  Colour colour = Colour::red;
  OptionList list;

  Example() {
    list.add("epochs", epochs, "").at_least(1);
    list.add("learning-rate", rate, "").above(0);
    list.add("momentum", momentum, "").at_least(0).below(1);
    list.add("colour", colour, {"red", "green"}, "");
  }
};

}  // namespace

TEST_CASE_FIXTURE(Example, "a given value beats a suggested one, which beats the default") {
  list.apply({{"learning-rate", "3e-2"}, {"colour", "green"}});
  list.suggest("learning-rate", 0.5);
  list.suggest("epochs", 9);
  CHECK((rate == 0.03 && epochs == 9 && momentum == 0 && colour == Colour::green));
  CHECK(std::get<std::string>(list.at("colour").get()) == "green");
}

TEST_CASE_FIXTURE(Example, "a bad value or name is refused, naming the option") {
  CHECK_ERROR(list.set("epochs", "0"), "--epochs must be at least 1, not '0'");
  for (const char* text : {"", "2.5", "3x", "ten"})
    CHECK_ERROR(list.set("epochs", text), "--epochs must be a whole number");
  CHECK_ERROR(list.set("epochs", "99999999999"), "--epochs must be a number of ordinary size");
  for (const char* text : {"nan", "inf", "0,5", "1e300"})
    CHECK_ERROR(list.set("learning-rate", text), "--learning-rate must be a number");
  CHECK_ERROR(list.set("learning-rate", "0"), "above 0");
  CHECK_ERROR(list.set("momentum", "1"), "below 1");
  CHECK_ERROR(list.set("colour", "blue"), "--colour must be red|green, not 'blue'");
  CHECK_ERROR(list.set("epcohs", "1"), "the nearest is --epochs");
}

TEST_CASE("a mistyped name suggests another only if that is near") {
  const std::vector<std::string> names{"lr", "data", "head", "epochs", "warmup-epochs", "threads", "batch-size"};
  for (const auto& [typed, meant] : Settings{{"lrr", "lr"},
                                             {"LR", "lr"},
                                             {"dataset", "data"},
                                             {"epoch", "epochs"},
                                             {"warmpu-epochs", "warmup-epochs"},
                                             {"warmup", "warmup-epochs"},
                                             {"num_threads", "threads"},
                                             {"batchsize", "batch-size"}}) {
    CHECK(hint_at_nearest(typed, names) == "; the nearest is " + meant);
  }
  for (const char* typed : {"", "x", "gpu", "beta", "overhead", "dropout", "learning-rate", "patience"}) {
    CAPTURE(typed);
    CHECK(hint_at_nearest(typed, names).empty());
  }
}

}  // namespace holdfast
