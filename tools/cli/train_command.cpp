#include "kernels/base/format.h"
#include "tools/cli/command.h"
#include "tools/cli/config_file.h"
#include "tools/cli/run_console.h"

namespace holdfast::cli {
namespace {

std::vector<Flag> train_flags() {
  TrainOptions own;
  return learner_flags([&](OptionList& list) { own.declare(list); });
}

int run_train(const std::vector<std::string>& /*positionals*/, Settings settings) {
  if (const auto config = settings.extract("config")) settings.merge(read_config_file(config.mapped(), train_flags()));
  RunConsole console;
  const auto run = Run::start(settings, console.environment());
  return console.run_to_end(*run, settings.at("out"));
}

int run_resume(const std::vector<std::string>& positionals, const Settings& settings) {
  RunConsole console;
  const auto run = Run::resume(positionals[0], settings, console.environment());
  if (run != nullptr) return console.run_to_end(*run, positionals[0]);
  Console().line(positionals[0] + " is finished already");
  return 0;
}

int run_learn(const std::vector<std::string>& positionals, const Settings& settings) {
  RunConsole console;
  const auto run = Run::extend(positionals[0], settings, console.environment());
  return console.run_to_end(*run, settings.contains("out") ? settings.at("out") : positionals[0]);
}

// Those of train's flags that can change at that time. Unless `own_help` says otherwise, each keeps the run's value.
std::vector<Flag> flags_that_change(Changes when, const Settings& own_help) {
  std::vector<Flag> flags = train_flags();
  std::erase_if(flags, [&](const Flag& flag) { return flag.changes < when; });
  for (Flag& flag : flags) {
    const auto own = own_help.find(flag.name);
    flag.help = own != own_help.end() ? own->second : flag.help.substr(0, flag.help.find(" [")) + " [the run's]";
    flag.group = "Options";
  }
  return flags;
}

}  // namespace

Command train_command() {
  std::vector<Flag> flags = train_flags();
  flags.push_back({"config", "FILE.toml", "options as `name = value` lines; flags override them", "Options"});
  std::string listed = "Methods:\n";
  for (const MethodEntry& entry : methods()) listed += fmt::format("  {:12}{}\n", entry.names[0], entry.summary);
  return {.name = "train",
          .summary = "Learn a sequence of image domains, and print what was kept of each",
          .examples =
              listed +
              "\nExamples:\n"
              "  holdfast train --data demo --out runs/demo\n"
              "  holdfast train --data cameras/ --out runs/a            # cameras/DOMAIN/{train,test}/CLASS/*.jpg\n"
              "  holdfast train --data cameras/ --domains day,dusk,night --method clue --epochs 10 --out runs/b\n"
              "  holdfast train --preset icifar20 --data cifar-100-binary --method derpp --buffer-size 50 --out runs/c",
          .flags = flags,
          .run = run_train};
}

Command resume_command() {
  return {.name = "resume",
          .summary = "Go on with a run that was stopped, to the same bits as if it had not been",
          .examples =
              "Examples:\n"
              "  holdfast resume runs/a\n"
              "  holdfast resume runs/a --device cpu --data /mnt/cameras   # on another machine",
          .positionals = {{"RUN", "the run folder"}},
          .flags = flags_that_change(Changes::any_time, {{"data", "where the run's data is now, if it has moved"}}),
          .run = run_resume};
}

Command learn_command() {
  std::vector<Flag> flags = flags_that_change(
      Changes::between_tasks,
      {{"data", "the new domains, or earlier ones that have gained images [required]"},
       {"out", "a new run folder [none: in place, keeping the run as it was in RUN/previous]"},
       {"domains", "which domains to learn, in which order [all that have new images, sorted naturally]"},
       {"together", "learn the new domains as one; each is still scored alone"},
       {"tasks", "for a run that was trained with --tasks: into how many the new classes are dealt [1]"},
       {"image-root", "where the paths of lists and manifests start [their folder]"},
       {"layout", "what the levels of folders mean, such as split/domain/class [recognised]"}});
  flags.push_back({"old-data", "TEXT", "test images of the earlier domains [where they were]", "Options"});
  return {.name = "learn",
          .summary = "Teach a finished run more domains, with none of the old images at hand",
          .examples =
              "Examples:\n"
              "  holdfast learn runs/a --data new-camera/\n"
              "  holdfast learn runs/a --data new-camera/ --old-data held-out/ --out runs/b",
          .positionals = {{"RUN", "the run folder"}},
          .flags = flags,
          .run = run_learn};
}

}  // namespace holdfast::cli
