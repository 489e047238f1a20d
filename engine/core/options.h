// Options are declared once, beside their field. The list drives the flags, the config file, --help and results.json.
#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace holdfast {

// What the user wrote, by option name, before anything is known about the options.
using Settings = std::map<std::string, std::string, std::less<>>;

// When a run that has begun takes another value for an option: never, from `learn`, or from `resume` too.
enum class Changes { never, between_tasks, any_time };
// The most that an option's value can alter. A sweep runs anew for all but `speed`, and a report takes runs that differ
// in less than `results` for repeats of one another.
enum class Affects { results, rounding, outputs, speed };

// Which commands take an option of a run, and what they make of it. Each default is the cautious answer.
struct OptionScope {
  Changes changes = Changes::never;
  Affects affects = Affects::results;
  bool is_path = false;            // a sweep goes by what is there, and a report shortens it
  bool chooses_inputs = false;     // which images or starting weights are read
  bool describes_data = false;     // it holds for one --data, so `learn` does not inherit it
  bool applies_in_memory = false;  // the C API takes it, although it is among the options about files
};

inline constexpr OptionScope kPerTask{.changes = Changes::between_tasks};
inline constexpr OptionScope kRoundingOnly{Changes::any_time, Affects::rounding};
inline constexpr OptionScope kSpeedOnly{Changes::any_time, Affects::speed};

class Option {
 public:
  using Value = std::variant<int64_t, double, std::string>;

  Option& at_least(double bound);
  Option& above(double bound);
  Option& at_most(double bound);
  Option& below(double bound);
  // For --help, where the default is worked out later and the field's first value would mislead.
  Option& by_default(std::string description);
  Option& scoped(const OptionScope& to);

  std::string text() const;  // the value, as set() would take it
  std::string default_text() const { return default_.empty() ? text() : default_; }

  std::string name, help, kind;  // kind: "INT", "a|b"
  std::function<Value()> get;
  OptionScope scope;
  bool given = false, is_switch = false;

 private:
  friend class OptionList;

  template <class Number>
  Number parse_number(std::string_view text) const;

  std::function<void(const Option&, std::string_view)> parse_;
  std::string default_;
  double low_ = -std::numeric_limits<double>::infinity(), high_ = std::numeric_limits<double>::infinity();
  bool low_allowed_ = true, high_allowed_ = true;
};

// It refers to the fields, which must outlive it.
class OptionList {
 public:
  Option& add(std::string name, int& field, std::string help);
  Option& add(std::string name, int64_t& field, std::string help);
  Option& add(std::string name, double& field, std::string help);
  Option& add(std::string name, std::string& field, std::string help);
  // An enum or bool, whose values 0, 1, ... have these names.
  template <class Choice>
  Option& add(const std::string& name, Choice& field, const std::vector<std::string>& names, const std::string& help) {
    return add_choice(
        name, names, help, [&field] { return static_cast<size_t>(field); },
        [&field](size_t index) { field = static_cast<Choice>(index); });
  }
  // A flag that takes no value. In settings and files it is on or off.
  Option& add_switch(const std::string& name, bool& field, const std::string& help);
  // Any other type. `parse` returns false for text that is not of the `kind`.
  Option& add(std::string name, std::string kind, std::string help, std::function<bool(std::string_view)> parse,
              std::function<std::string()> print);

  const std::deque<Option>& options() const { return options_; }
  bool has(std::string_view name) const;
  const Option& at(std::string_view name) const;
  bool given(std::string_view name) const { return at(name).given; }

  // Throws, naming the option, for a bad value; and for an unknown name, naming any that is near.
  void set(std::string_view name, std::string_view text);
  void apply(const Settings& settings);
  // A default that depends on the data or on other options. It yields to a value that was given.
  void suggest(std::string_view name, std::string_view text);
  void suggest(std::string_view name, double value);

 private:
  template <class Number>
  Option& add_number(std::string&& name, Number& field, std::string&& help);
  Option& add_choice(std::string name, std::vector<std::string> names, std::string help, std::function<size_t()> get,
                     std::function<void(size_t)> set);
  Option& append(std::string name, std::string kind, std::string help);

  std::deque<Option> options_;
};

// "; the nearest is epochs", to end the message about an unknown name. Empty unless a candidate is near: the same but
// for a third of its letters, for its ending, or for some whole words.
std::string hint_at_nearest(std::string_view name, std::span<const std::string> candidates,
                            std::string_view prefix = "");

}  // namespace holdfast
