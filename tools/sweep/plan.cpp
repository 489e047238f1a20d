#include "tools/sweep/plan.h"

#include <algorithm>

#include "kernels/base/error.h"

namespace holdfast::sweep {

using State = Outcome::State;

Plan::Plan(SweepFile file, LoadObserver observer, std::set<size_t> share)
    : file_(std::move(file)), rows_(expand(file_)), jobs_(file_.out, std::move(observer)), share_(std::move(share)) {
  size_t number = 0;
  for (size_t row = 0; row < rows_.size(); ++row) {
    RowRuns& runs = runs_.emplace_back();
    const std::vector<Candidate>& candidates = rows_[row].candidates;
    const bool is_tuned = candidates.size() > 1;
    for (const Candidate& candidate : std::span(candidates).first(is_tuned ? candidates.size() : 0)) {
      for (const int64_t seed : file_.trial_seeds) runs.trials.push_back({number++, row, seed, &candidate});
    }
    for (const int64_t seed : file_.seeds) runs.finals.push_back({number++, row, seed, candidates.data()});
  }
}

bool Plan::has_mine(const std::vector<Entry>& entries) const {
  return std::any_of(entries.begin(), entries.end(), [&](const Entry& entry) { return is_mine(entry); });
}

void Plan::refresh() {
  for (RowRuns& runs : runs_) {
    if (!has_mine(runs.trials) && !has_mine(runs.finals)) continue;
    for (Entry& trial : runs.trials) refresh(trial);
    if (!runs.trials.empty()) choose(runs);
    for (Entry& final : runs.finals) refresh(final);
  }
}

void Plan::prefer_earlier_release() {
  const auto has_begun = [](const Entry* entry) { return entry->outcome.state != State::waiting; };
  if (std::ranges::any_of(entries(), has_begun)) return;
  const std::vector<RowRuns> own = runs_;
  if (!earlier_.emplace(file_.out).empty()) {
    for (RowRuns& runs : runs_) {
      for (std::vector<Entry>* stage : {&runs.trials, &runs.finals}) {
        for (Entry& entry : *stage) entry.job.reset();
      }
    }
    refresh();
  }
  if (std::ranges::all_of(entries(), [](const Entry* entry) { return entry->outcome.is_final(); })) return;
  earlier_.reset();
  runs_ = own;
}

void Plan::refresh(Entry& entry) try {
  if (entry.candidate == nullptr) return;
  if (!entry.job) {
    Settings settings = entry.candidate->settings;
    if (is_trial(entry)) settings["validation"] = file_.validation.text;
    entry.job = jobs_.make(std::move(settings), entry.seed);
    if (earlier_) entry.job->folder = earlier_->find(*entry.job, is_trial(entry)).value_or(entry.job->folder);
  }
  entry.outcome = Outcome::read(entry.job->folder);
} catch (const Error& error) {
  entry.outcome = {State::failed, error.what()};
}

void Plan::choose(RowRuns& runs) const {
  const Candidate* best = nullptr;
  double best_sum = -1;
  bool all_have_ended = true;
  for (size_t first = 0, seeds = file_.trial_seeds.size(); first < runs.trials.size(); first += seeds) {
    double sum = 0;
    size_t finished = 0;
    for (const Entry& trial : std::span(runs.trials).subspan(first, seeds)) {
      all_have_ended &= trial.outcome.has_ended();
      if (trial.outcome.state == State::finished) ++finished, sum += trial.outcome.scores.at("last_accuracy");
    }
    constexpr double kRounding = 1e-9;  // equal accuracies may be summed in another order
    if (finished == seeds && sum > best_sum + kRounding) best = runs.trials[first].candidate, best_sum = sum;
  }
  for (Entry& final : runs.finals) {
    final = {final.number, final.row, final.seed, all_have_ended ? best : nullptr};
    if (all_have_ended && best == nullptr) final.outcome = {State::failed, "none of the row's trials finished"};
  }
}

std::vector<const Entry*> Plan::to_do(Stage stage) const {
  std::multimap<size_t, const Entry*> by_turn;
  std::set<std::filesystem::path> folders;
  for (const RowRuns& runs : runs_) {
    const bool needs_choice = stage == Stage::trials && has_mine(runs.finals);
    // A trial that has yet to run may change the choice, and then even finished seeds are not the row's.
    const bool choice_is_open =
        stage == Stage::finals && std::any_of(runs.trials.begin(), runs.trials.end(), std::mem_fn(&Entry::can_run));
    for (size_t turn = 0; const Entry& entry : stage == Stage::trials ? runs.trials : runs.finals) {
      ++turn;
      if (!is_mine(entry) && !(needs_choice && !entry.outcome.has_ended())) continue;
      if (choice_is_open || (entry.can_run() && folders.insert(entry.job->folder).second))
        by_turn.emplace(turn, &entry);
    }
  }
  std::vector<const Entry*> entries;
  for (const auto& [turn, entry] : by_turn) entries.push_back(entry);
  return entries;
}

std::vector<const Entry*> Plan::entries() const {
  std::vector<const Entry*> all;
  for (const RowRuns& runs : runs_) {
    for (const std::vector<Entry>* stage : {&runs.trials, &runs.finals}) {
      for (const Entry& entry : *stage) {
        if (is_mine(entry)) all.push_back(&entry);
      }
    }
  }
  return all;
}

bool Plan::is_complete() const {
  const std::vector<const Entry*> all = entries();
  return std::all_of(all.begin(), all.end(), [&](const Entry* entry) {
    return is_trial(*entry) ? entry->outcome.is_final() : entry->outcome.state == State::finished;
  });
}

std::string Plan::describe(const Entry& entry) const {
  std::string words;
  for (const std::string& label : rows_[entry.row].labels) words += label.empty() ? "" : label + ", ";
  if (is_trial(entry)) words += fmt::format("trial of {}, ", entry.candidate->label);
  return fmt::format("{}seed {}", words, entry.seed);
}

int Plan::most_threads() const {
  int most = 1;
  for (const Row& row : rows_) {
    for (const Candidate& candidate : row.candidates)
      most = std::max(most, std::stoi(candidate.settings.at("threads")));
  }
  return most;
}

}  // namespace holdfast::sweep
