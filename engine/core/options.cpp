#include "engine/core/options.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

// Swapping two neighbours, the commonest slip, counts as one edit.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

// For a name that was cut short, or has extra words. A few letters could be in anything.
bool starts_a_word(const std::string& part, const std::string& whole) {
  return part.size() > 3 && ('-' + whole).find('-' + part) != std::string::npos;
}

[[noreturn]] void refuse(const Option& option, std::string_view wanted, std::string_view text) {
  fail(ErrorKind::usage, "--{} must be {}, not '{}'", option.name, wanted, text);
}

}  // namespace

std::string hint_at_nearest(std::string_view name, std::span<const std::string> candidates, std::string_view prefix) {
  std::string typed;
  for (const unsigned char letter : name) typed += letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
  std::string hint;
  size_t least = std::numeric_limits<size_t>::max();
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(typed, candidate);
    const bool is_near = distance <= std::max<size_t>(1, candidate.size() / 3) || starts_a_word(typed, candidate) ||
                         starts_a_word(candidate, typed);
    if (!is_near || distance >= least) continue;
    least = distance;
    hint = fmt::format("; the nearest is {}{}", prefix, candidate);
  }
  return hint;
}

Option& Option::at_least(double bound) {
  low_ = bound;
  return *this;
}

Option& Option::above(double bound) {
  low_allowed_ = false;
  return at_least(bound);
}

Option& Option::at_most(double bound) {
  high_ = bound;
  return *this;
}

Option& Option::below(double bound) {
  high_allowed_ = false;
  return at_most(bound);
}

Option& Option::by_default(std::string description) {
  default_ = std::move(description);
  return *this;
}

Option& Option::scoped(const OptionScope& to) {
  scope = to;
  return *this;
}

std::string Option::text() const {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, get());
}

template <class Number>
Number Option::parse_number(std::string_view text) const {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) refuse(*this, "a number of ordinary size", text);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(static_cast<float>(value))) {
    refuse(*this, std::is_integral_v<Number> ? "a whole number" : "a number, such as 0.05", text);
  }
  if (low_allowed_ ? value < low_ : value <= low_) {
    refuse(*this, fmt::format("{} {}", low_allowed_ ? "at least" : "above", low_), text);
  }
  if (high_allowed_ ? value > high_ : value >= high_) {
    refuse(*this, fmt::format("{} {}", high_allowed_ ? "at most" : "below", high_), text);
  }
  return value;
}

Option& OptionList::append(std::string name, std::string kind, std::string help) {
  if (has(name)) fail(ErrorKind::internal, "the option --{} is declared twice", name);
  Option& option = options_.emplace_back();
  option.name = std::move(name);
  option.kind = std::move(kind);
  option.help = std::move(help);
  return option;
}

template <class Number>
Option& OptionList::add_number(std::string&& name, Number& field, std::string&& help) {
  Option& option = append(std::move(name), std::is_integral_v<Number> ? "INT" : "NUMBER", std::move(help));
  option.get = [&field] { return std::conditional_t<std::is_integral_v<Number>, int64_t, double>{field}; };
  option.parse_ = [&field](const Option& self, std::string_view text) { field = self.parse_number<Number>(text); };
  return option;
}

Option& OptionList::add(std::string name, int& field, std::string help) {
  return add_number(std::move(name), field, std::move(help));
}

Option& OptionList::add(std::string name, int64_t& field, std::string help) {
  return add_number(std::move(name), field, std::move(help));
}

Option& OptionList::add(std::string name, double& field, std::string help) {
  return add_number(std::move(name), field, std::move(help));
}

Option& OptionList::add(std::string name, std::string& field, std::string help) {
  const auto assign = [&field](std::string_view text) { return (field = text, true); };
  return add(std::move(name), "TEXT", std::move(help), assign, [&field] { return field; });
}

Option& OptionList::add(std::string name, std::string kind, std::string help,
                        std::function<bool(std::string_view)> parse, std::function<std::string()> print) {
  Option& option = append(std::move(name), std::move(kind), std::move(help));
  option.get = std::move(print);
  option.parse_ = [parse = std::move(parse)](const Option& self, std::string_view text) {
    if (!parse(text)) refuse(self, self.kind, text);
  };
  return option;
}

Option& OptionList::add_switch(const std::string& name, bool& field, const std::string& help) {
  Option& option = add(name, field, {"off", "on"}, help);
  option.is_switch = true;
  return option;
}

Option& OptionList::add_choice(std::string name, std::vector<std::string> names, std::string help,
                               std::function<size_t()> get, std::function<void(size_t)> set) {
  const auto parse = [names, set = std::move(set)](std::string_view text) {
    const auto found = std::find(names.begin(), names.end(), text);
    if (found != names.end()) set(found - names.begin());
    return found != names.end();
  };
  std::string kind = fmt::format("{}", fmt::join(names, "|"));
  return add(std::move(name), std::move(kind), std::move(help), parse,
             [names = std::move(names), get = std::move(get)] { return names[get()]; });
}

bool OptionList::has(std::string_view name) const {
  return std::any_of(options_.begin(), options_.end(), [&](const Option& option) { return option.name == name; });
}

const Option& OptionList::at(std::string_view name) const {
  std::vector<std::string> names;
  for (const Option& option : options_) {
    if (option.name == name) return option;
    names.push_back(option.name);
  }
  fail(ErrorKind::usage, "there is no option --{}{}", name, hint_at_nearest(name, names, "--"));
}

void OptionList::set(std::string_view name, std::string_view text) {
  auto& option = const_cast<Option&>(at(name));
  option.parse_(option, text);
  option.given = true;
}

void OptionList::apply(const Settings& settings) {
  for (const auto& [name, text] : settings) set(name, text);
}

void OptionList::suggest(std::string_view name, std::string_view text) {
  const Option& option = at(name);
  if (!option.given) option.parse_(option, text);
}

void OptionList::suggest(std::string_view name, double value) { suggest(name, fmt::format("{:.6g}", value)); }

}  // namespace holdfast
