// A command of the program, as data. main.cpp turns these into a parser, so no other file needs the parsing library.
#pragma once

#include "engine/core/options.h"

namespace holdfast::cli {

struct Flag {
  std::string name, kind, help, group;  // with no kind it is a switch, and appears in the settings as "on"
  Changes changes = Changes::never;
};

struct Positional {
  std::string name, help;
  bool repeats = false, optional = false;
};

struct Command {
  std::string name;  // "train", or "bench step" for a subcommand
  std::string summary, examples;
  std::vector<Positional> positionals;
  std::vector<Flag> flags;
  // Returns the exit status.
  std::function<int(const std::vector<std::string>& positionals, Settings settings)> run;
};

// The flags of a list of options, each with its default in its help.
std::vector<Flag> flags_of(const OptionList& list, const std::string& group = "Options");
// The flags of a command that builds a Learner: its own, the common ones, and those of every method.
std::vector<Flag> learner_flags(const std::function<void(OptionList&)>& declare_own);
inline const Flag kJsonFlag{"json", "", "print JSON", "Options"};
// Removes a switch from the settings, and says whether it was there.
inline bool take_switch(Settings& settings, const std::string& name) { return settings.erase(name) > 0; }

Command train_command();
Command resume_command();
Command learn_command();
Command eval_command();
Command predict_command();
Command export_command();
Command report_command();
Command sweep_command();
Command data_check_command();
Command data_view_command();
Command get_command();
Command bench_step_command();
Command bench_losses_command();
Command bench_kernels_command();
Command bench_compare_command();
Command selftest_command();
Command info_command();

}  // namespace holdfast::cli
