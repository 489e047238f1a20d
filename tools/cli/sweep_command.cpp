#include <sstream>

#include "kernels/base/error.h"
#include "tools/cli/command.h"
#include "tools/cli/run_console.h"
#include "tools/sweep/estimate.h"
#include "tools/sweep/published.h"
#include "tools/sweep/slurm.h"
#include "tools/sweep/summary.h"
#include "tools/sweep/worker.h"

namespace holdfast::cli {
namespace {

using namespace sweep;

struct SweepOptions {
  bool dry_run = false, table = false, slurm = false;
  Format format = Format::text;
  int jobs = 0, pack = 0;

  void declare(OptionList& list) {
    list.add_switch("dry-run", dry_run, "list the runs and estimate their time; write nothing");
    list.add_switch("table", table, "print the table so far; train nothing");
    list.add_switch("slurm", slurm, "submit the runs as a job array");
    list.add("format", format, {"text", "markdown", "csv", "latex"}, "of what is printed");
    list.add("jobs", jobs, "worker processes").at_least(1).at_most(1024).by_default("one a GPU, or cores / threads");
    list.add("pack", pack, "runs that take turns in a worker")
        .at_least(1)
        .at_most(64)
        .by_default("4 on a GPU; 1 on the CPU and under Slurm");
  }
};

std::vector<Flag> flags_of_runs() {
  TrainOptions train;
  std::vector<Flag> flags = learner_flags([&](OptionList& list) { train.declare(list); });
  for (Flag& flag : flags) flag.group.clear();  // `train --help` lists them
  return flags;
}

std::set<size_t> take_share(Settings& settings) {
  std::set<size_t> numbers;
  const auto share = settings.extract("share");
  std::istringstream list(share ? share.mapped() : "");
  for (size_t number = 0; list >> number; list.ignore()) numbers.insert(number);
  return numbers;
}

SweepFile read_sweep_file(const std::string& path, const Settings& flags) {
  std::vector<std::string> names;
  for (const Flag& flag : flags_of_runs()) names.push_back(flag.name);
  return SweepFile::read(path, flags, names);
}

class SweepConsole {
 public:
  SweepConsole(const SweepOptions& options, SweepFile file, std::set<size_t> share)
      : options_(options), plan_(std::move(file), load_observer(), std::move(share)) {}

  // One of Slurm's jobs.
  int run_share() {
    catch_stop_signals();
    plan_.refresh();
    train();
    return finish();
  }

  int run(const Settings& flags) {
    const std::vector<Settings> published = read_published(plan_.file(), plan_.rows());
    plan_.refresh();
    plan_.prefer_earlier_release();
    announce();
    if (options_.dry_run) return dry_run();
    write_tables(plan_, published);
    if (options_.slurm) return submit_jobs(flags);
    if (!options_.table) {
      catch_stop_signals();
      train();
      write_tables(plan_, published);
    }
    if (stop_signal() == 0 || plan_.is_complete()) print(table_of_rows(plan_, published));
    return finish();
  }

 private:
  void notice_once(const std::string& text) {
    if (noticed_.insert(text).second) console_.notice(text);
  }

  LoadObserver load_observer() {
    return {[this](const std::string& text) { notice_once(text); }, console_.load_observer().progress};
  }

  void print(const Table& table) {
    console_.line("");
    fmt::print("{}", table.render(options_.format));
    std::fflush(stdout);
  }

  void announce() {
    const std::vector<const Entry*> entries = plan_.entries();
    const auto finished = std::count_if(entries.begin(), entries.end(), [](const Entry* entry) {
      return entry->outcome.state == Outcome::State::finished;
    });
    console_.line(fmt::format("sweep:   {} in {}; {} finished, in {}", counted(entries.size(), "run"),
                              counted(plan_.rows().size(), "row"), finished, plan_.file().out.string()));
    if (plan_.is_from_earlier_release()) {
      console_.notice("an earlier release finished this sweep; to run it with today's defaults, give another --out");
    }
    if (const size_t others = count_other_runs(plan_); others > 0) {
      console_.notice(fmt::format("that folder also has {} of other options, data or releases, which are left alone",
                                  counted(others, "run")));
    }
    if (!options_.table) tell_errors(&Entry::lacks_inputs);
  }

  // Each once, with the first run that has it.
  void tell_errors(const std::function<bool(const Entry&)>& is_wanted) {
    std::map<std::string, std::vector<const Entry*>> by_error;
    for (const Entry* entry : plan_.entries()) {
      if (!entry->outcome.error.empty() && is_wanted(*entry)) by_error[entry->outcome.error].push_back(entry);
    }
    for (const auto& [error, entries] : by_error) {
      console_.line(fmt::format("failed:  {}{}: {}", plan_.describe(*entries[0]),
                                entries.size() > 1 ? fmt::format(" and {} more", entries.size() - 1) : "", error));
    }
  }

  bool all_can_start() const {
    const std::vector<const Entry*> entries = plan_.entries();
    return std::none_of(entries.begin(), entries.end(), std::mem_fn(&Entry::lacks_inputs));
  }

  const WorkerPool& pool() {
    if (!pool_) {
      pool_ = WorkerPool::of(plan_, options_.jobs, options_.pack);
      const bool no_gpu = plan_.device() == "auto" && pool_->devices[0] == "cpu";
      console_.line(fmt::format("device:  {}{}", pool_->describe(), no_gpu ? "; `holdfast info` says why no GPU" : ""));
    }
    return *pool_;
  }

  void train() {
    for (const Stage stage : {Stage::trials, Stage::finals}) {
      std::vector<const Entry*> entries = plan_.to_do(stage);
      std::erase_if(entries, [](const Entry* entry) { return !entry->can_run(); });
      if (entries.empty() || stop_signal() != 0) continue;
      run_all(plan_, entries, pool(), observer(entries.size(), stage == Stage::trials ? "trials" : "runs"));
      plan_.refresh();
    }
  }

  WorkerPoolObserver observer(size_t count, const char* what) {
    const auto ended = [this, count, number = 0](const Entry& entry, const Outcome& outcome) mutable {
      console_.line(fmt::format("{}/{}  {}: {}", ++number, count, plan_.describe(entry),
                                outcome.state == Outcome::State::finished
                                    ? fmt::format("{:.1f}%", outcome.scores.at("last_accuracy"))
                                    : outcome.error));
    };
    const auto progress = [this, count, what, start = Console::Clock::now()](double done, size_t running) {
      if (!console_.progress_is_due() || done <= 0) return;
      const double share = done / static_cast<double>(count),
                   seconds = std::chrono::duration<double>(Console::Clock::now() - start).count();
      console_.show_progress(share, fmt::format("of {} {}, {} under way, about {} left", count, what, running,
                                                format_duration(seconds * (1 - share) / share)));
    };
    return {[this](const std::string& text) { notice_once(text); }, ended, progress, [] { return stop_signal() != 0; }};
  }

  int finish() {
    if (plan_.is_complete()) return 0;
    if (stop_signal() != 0) {
      console_.line("stopped and saved; the same command goes on");
      return 128 + stop_signal();
    }
    tell_errors([&](const Entry& entry) { return !plan_.is_trial(entry) || !entry.outcome.is_final(); });
    fail(ErrorKind::data, "the table is not complete; {} goes on with all but the runs that diverged",
         options_.table ? "the command without --table" : "the same command");
  }

  int dry_run() {
    const Estimate estimate = Estimate::of(plan_, pool(), [&](double done) {
      if (console_.progress_is_due()) console_.show_progress(done, "timing a few steps of each run");
    });
    for (const std::string& failure : estimate.failures) console_.line(failure);
    std::map<size_t, std::string> times;
    for (const auto& [number, seconds] : estimate.seconds) times[number] = format_duration(seconds);
    print(table_of_runs(plan_, times));
    console_.line(fmt::format("time:    about {} for {} on this machine", format_duration(estimate.total),
                              counted(times.size(), "run")));
    return all_can_start() && estimate.failures.empty() ? 0 : 1;
  }

  int submit_jobs(const Settings& flags) {
    std::vector<std::string> words;
    for (const Flag& flag : flags_of_runs()) {
      if (!flags.contains(flag.name)) continue;
      words.push_back("--" + flag.name);
      if (!flag.kind.empty()) words.push_back(flags.at(flag.name));
    }
    submit(plan_, words, options_.pack, [&](const JobArray& array) {
      fmt::print("{}\n", array.id);
      std::fflush(stdout);
      console_.line(fmt::format("slurm:   {} as the array {} of {}; logs in {}", counted(array.runs, "run"), array.id,
                                counted(array.jobs, "job"), array.logs.string()));
    });
    console_.line("the same command with --table in place of --slurm prints the table");
    return all_can_start() ? 0 : 1;
  }

  Console console_;
  std::set<std::string> noticed_;
  SweepOptions options_;
  Plan plan_;
  std::optional<WorkerPool> pool_;
};

int run_sweep(const std::vector<std::string>& positionals, Settings settings) {
  if (take_switch(settings, "list-gpus")) {
    fmt::print("{}\n", fmt::join(usable_gpus([](const std::string& why) { Console().notice(why); }), " "));
    return 0;
  }
  if (settings.contains("worker")) {
    catch_stop_signals();
    sweep::work(settings.at("worker"), [] { return stop_signal() != 0; });
    return stop_signal() == 0 ? 0 : 128 + stop_signal();
  }

  SweepOptions options;
  OptionList own;
  options.declare(own);
  for (const Option& option : own.options()) {
    if (const auto given = settings.extract(option.name)) own.set(option.name, given.mapped());
  }
  if (options.table && (options.slurm || options.dry_run)) {
    fail(ErrorKind::usage, "--table goes with neither --slurm nor --dry-run");
  }
  if (options.slurm && !options.dry_run && options.jobs > 0) {
    fail(ErrorKind::usage, "--jobs is for this machine; to limit Slurm's jobs, set at-once under [slurm]");
  }
  const std::set<size_t> share = take_share(settings);
  SweepConsole console(options, read_sweep_file(positionals[0], settings), share);
  return share.empty() ? console.run(settings) : console.run_share();
}

}  // namespace

Command sweep_command() {
  SweepOptions options;
  OptionList own;
  options.declare(own);
  std::vector<Flag> flags = flags_of(own);
  for (const Flag& flag : flags_of_runs()) flags.push_back(flag);
  // With no group they are hidden: only holdfast itself gives them.
  flags.insert(flags.end(), {{"worker", "DEVICE"}, {"share", "NUMBERS"}, {"list-gpus"}});
  return {.name = "sweep",
          .summary = "Train a grid of methods, options and seeds, here or on Slurm, and print its table",
          .examples =
              "Any option of `holdfast train` overrides the file's, or narrows its axis to one value.\n"
              "\nA sweep file (docs/sweeps.md has the rest):\n"
              "  seeds = [0, 1, 2]\n"
              "  [options]\n"
              "  data = \"demo\"\n"
              "  [grid]\n"
              "  method = [\"sgd\", \"er\", \"dare\"]\n"
              "  buffer-size = [50, 200]\n"
              "\nExamples:\n"
              "  holdfast sweep table.toml --dry-run\n"
              "  holdfast sweep table.toml                 # again, to go on\n"
              "  holdfast sweep examples/sweeps/dare-table-1.toml --preset icifar20 --slurm",
          .positionals = {{"FILE", "the sweep, in TOML"}},
          .flags = flags,
          .run = run_sweep};
}

}  // namespace holdfast::cli
