#include "tools/sweep/grid.h"

#include <set>

#include "kernels/base/error.h"
#include "methods/trainer/train_options.h"

namespace holdfast::sweep {
namespace {

using Axes = std::vector<const Axis*>;
using Combination = std::vector<const Axis::Value*>;

Axes pointers_to(const std::vector<Axis>& axes) {
  Axes pointers;
  for (const Axis& axis : axes) pointers.push_back(&axis);
  return pointers;
}

double count_combinations(const Axes& axes) {
  double count = 1;
  for (const Axis* axis : axes) count *= static_cast<double>(axis->values.size());
  return count;
}

// The last axis changes fastest.
Combination combination_at(const Axes& axes, size_t index) {
  Combination values(axes.size());
  for (size_t i = axes.size(); i-- > 0; index /= axes[i]->values.size()) {
    values[i] = &axes[i]->values[index % axes[i]->values.size()];
  }
  return values;
}

class Expander {
 public:
  explicit Expander(const SweepFile& file) : file_(file), grid_(pointers_to(file.grid)) {}

  std::vector<Row> rows() {
    const double count = count_combinations(grid_);
    count_runs(count * static_cast<double>(file_.seeds.size()));
    std::vector<Row> rows;
    std::map<std::vector<std::string>, size_t> by_labels;
    for (size_t index = 0; index < static_cast<size_t>(count); ++index) {
      Row row = row_of(combination_at(grid_, index));
      const auto [earlier, is_new] = by_labels.emplace(row.labels, rows.size());
      if (is_new) {
        rows.push_back(std::move(row));
      } else if (rows[earlier->second].candidates != row.candidates) {
        fail(ErrorKind::usage, "{}: two different rows would be labelled '{}'; give their values a name each",
             file_.path.string(), fmt::join(row.labels, ", "));
      }
    }
    for (const auto& [option, is_used] : used_) {
      if (is_used || (file_.is_narrowed && !is_flag(option))) continue;
      fail(ErrorKind::usage, "{}: no method here uses {}", option->place, option->name);
    }
    return rows;
  }

 private:
  // Who has set each option so far.
  using Setters = std::map<std::string, const Assignment*>;

  void count_runs(double more) {
    if ((runs_ += more) <= kMostRuns) return;
    fail(ErrorKind::usage, "{} has {:.6g} runs or more, and the limit is {}; shorten its lists, or split it",
         file_.path.string(), runs_, kMostRuns);
  }

  bool is_flag(const Assignment* option) const {
    return std::any_of(file_.flags.begin(), file_.flags.end(), [&](const Assignment& flag) { return &flag == option; });
  }

  // The option's own spelling of the value, or none if the method does not have it.
  const std::optional<std::string>& spelling(const std::string& method, const Assignment& option) {
    const auto [known, is_new] = spellings_.try_emplace({method, &option});
    if (!is_new) return known->second;
    try {
      RunOptions run({{"method", option.name == "method" ? option.text : method}});
      if (OptionList& list = run.learner.options; list.has(option.name)) {
        // As in a preset, a method with no published variant runs as in its paper.
        const bool is_unpublished = option.name == "variant" && option.text == "published" &&
                                    !run.learner.method.options->has_published_variant;
        list.set(option.name, is_unpublished ? "paper" : option.text);
        known->second = list.at(option.name).text();
      }
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", option.place, error.what());
    }
    used_[&option] |= known->second.has_value();
    return known->second;
  }

  std::string method_of(const Combination& values) {
    const Assignment* method = &default_method_;
    const auto look_in = [&](const std::vector<Assignment>& options) {
      for (const Assignment& option : options) method = option.name == "method" ? &option : method;
    };
    look_in(file_.options);
    look_in(file_.flags);
    for (const Axis::Value* value : values) look_in(value->options);
    return *spelling("", *method);
  }

  // Sets those of the value's options that the method has and that are not `fixed`. Returns its label, which is empty
  // if it has options and none was set.
  std::string apply(const Axis& axis, const Axis::Value& value, const Setters& fixed, Setters& setters,
                    Settings& settings) {
    std::vector<std::string> words;
    for (const Assignment& option : value.options) {
      const std::optional<std::string>& text = spelling(settings.at("method"), option);
      if (!text || fixed.contains(option.name)) continue;
      if (const auto [other, is_new] = setters.emplace(option.name, &option); !is_new) {
        fail(ErrorKind::usage, "{}: {} is also set by {}", option.place, option.name, other->second->place);
      }
      settings[option.name] = *text;
      words.push_back(option.name == axis.name ? *text : option.name + "=" + *text);
    }
    if (!value.name.empty() && (value.options.empty() || !words.empty())) return value.name;
    return fmt::format("{}", fmt::join(words, " "));
  }

  Row row_of(const Combination& values) {
    const std::string method = method_of(values);
    Settings settings{{"method", method}, {"threads", "1"}, {"device", "auto"}};
    for (const Assignment& option : file_.options) {
      if (const auto& text = spelling(method, option); text && option.name != "method") settings[option.name] = *text;
    }
    Setters setters;
    for (const Assignment& flag : file_.flags) {
      if (const auto& text = spelling(method, flag)) settings[flag.name] = *text, setters[flag.name] = &flag;
    }

    Row row;
    Axes tuning = pointers_to(file_.tuning);
    for (size_t i = 0; i < values.size(); ++i) {
      row.labels.push_back(apply(*grid_[i], *values[i], {}, setters, settings));
      for (const Axis& own : values[i]->tuning) {
        std::erase_if(tuning, [&](const Axis* axis) { return axis->name == own.name; });
        tuning.push_back(&own);
      }
    }
    row.candidates = candidates_of(tuning, setters, settings);
    return row;
  }

  std::vector<Candidate> candidates_of(const Axes& tuning, const Setters& fixed, const Settings& common) {
    const double count = count_combinations(tuning);
    if (count > 1) {
      count_runs(count * static_cast<double>(file_.trial_seeds.size()));
      if (*spelling(common.at("method"), file_.validation) == "0") {
        fail(ErrorKind::usage, "{}: validation must be above 0, or the test images would choose",
             file_.validation.place);
      }
    }
    std::vector<Candidate> candidates;
    std::set<Settings> seen;
    for (size_t index = 0; index < static_cast<size_t>(count); ++index) {
      const Combination values = combination_at(tuning, index);
      Candidate candidate{.settings = common};
      Setters setters;
      for (size_t i = 0; i < values.size(); ++i) {
        const std::string label = apply(*tuning[i], *values[i], fixed, setters, candidate.settings);
        if (label.empty()) continue;
        const bool is_bare = !values[i]->name.empty() || setters.contains(tuning[i]->name);
        candidate.label += (candidate.label.empty() ? "" : " ") + (is_bare ? tuning[i]->name + "=" : "") + label;
      }
      if (!candidate.settings.contains("data") && !candidate.settings.contains("preset")) {
        fail(ErrorKind::usage, "{} names no data; set data or preset under [options], or give --data",
             file_.path.string());
      }
      if (seen.insert(candidate.settings).second) candidates.push_back(std::move(candidate));
    }
    return candidates;
  }

  const SweepFile& file_;
  Axes grid_;
  Assignment default_method_{"method", LearnerConfig({}).method_name};
  double runs_ = 0;
  std::map<std::pair<std::string, const Assignment*>, std::optional<std::string>> spellings_;
  std::map<const Assignment*, bool> used_;
};

}  // namespace

std::vector<Row> expand(const SweepFile& file) { return Expander(file).rows(); }

}  // namespace holdfast::sweep
