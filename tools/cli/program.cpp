#include "tools/cli/program.h"

#include <CLI/CLI.hpp>

#include <csignal>
#include <cstring>

#include "kernels/base/error.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"

namespace holdfast::cli {
namespace {

constexpr int kFailed = 1, kBadUsage = 2;

CLI::App* add_command(CLI::App& program, const Command& command, const std::map<std::string, std::string>& groups) {
  CLI::App* parent = &program;
  const size_t space = command.name.find(' ');
  if (space != std::string::npos) {
    const std::string group = command.name.substr(0, space);
    const auto existing = program.get_subcommands([&](CLI::App* app) { return app->get_name() == group; });
    parent = existing.empty() ? program.add_subcommand(group, groups.at(group))->footer("") : existing[0];
  }
  CLI::App* app = parent->add_subcommand(command.name.substr(space + 1), command.summary)->footer(command.examples);
  for (const Positional& positional : command.positionals) {
    CLI::Option* option = app->add_option(positional.name, positional.help)->required(!positional.optional);
    if (positional.repeats) option->expected(1, -1)->allow_extra_args();
  }
  for (const Flag& flag : command.flags) {
    const std::string name = "--" + flag.name;
    CLI::Option* option = flag.kind.empty() ? app->add_flag(name, flag.help)->disable_flag_override()
                                            : app->add_option(name, flag.help)->type_name(flag.kind);
    option->group(flag.group)->take_last();
  }
  return app;
}

int run_command(const CLI::App& app, const Command& command) {
  std::vector<std::string> names, positionals;
  Settings settings;
  for (const Flag& flag : command.flags) {
    names.push_back(flag.name);
    const CLI::Option* option = app.get_option("--" + flag.name);
    if (option->count() == 0) continue;
    const std::string& value = settings[flag.name] = flag.kind.empty() ? "on" : option->results().back();
    if (value.starts_with("--")) fail(ErrorKind::usage, "--{} needs a value, not the option {}", flag.name, value);
  }
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    if (!word.starts_with('-') || names.empty()) {
      fail(ErrorKind::usage, "'{}' was not expected; see holdfast {} --help", word, command.name);
    }
    const std::string typed = word.substr(0, word.find('='));
    std::string hint = hint_at_nearest(typed.substr(std::min(typed.size(), typed.find_first_not_of('-'))), names, "--");
    if (hint.empty()) hint = fmt::format("; see holdfast {} --help", command.name);
    fail(ErrorKind::usage, "there is no option {}{}", typed, hint);
  }
  for (const Positional& positional : command.positionals) {
    const auto& given = app.get_option(positional.name)->results();
    positionals.insert(positionals.end(), given.begin(), given.end());
  }
  return command.run(positionals, settings);
}

int run(int argc, char** argv) {
  const std::vector commands{train_command(),        resume_command(),        learn_command(),
                             eval_command(),         predict_command(),       export_command(),
                             report_command(),       sweep_command(),         data_check_command(),
                             data_view_command(),    get_command(),           bench_step_command(),
                             bench_losses_command(), bench_kernels_command(), bench_compare_command(),
                             selftest_command(),     info_command()};
  const std::map<std::string, std::string> groups{{"data", "Check a data set, or view an image"},
                                                  {"bench", "Measure speed"}};

  CLI::App program("holdfast teaches a network one image domain after another, without forgetting the earlier ones.",
                   "holdfast");
  program.set_version_flag("--version", "holdfast " HOLDFAST_VERSION);
  program.footer("Start with:\n  holdfast train --data demo --out runs/demo\n  holdfast train --help");
  program.allow_extras()->require_subcommand(0, 1);  // what is left over gets a better message from us
  std::vector<CLI::App*> apps;
  apps.reserve(commands.size());
  for (const Command& command : commands) apps.push_back(add_command(program, command, groups));

  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return program.exit(error);
    throw Error(ErrorKind::usage, error.what());
  }
  std::vector<std::string> names;
  for (size_t i = 0; i < commands.size(); ++i) {
    if (apps[i]->parsed() && apps[i]->remaining_size() == program.remaining_size(true))
      return run_command(*apps[i], commands[i]);
    names.push_back(commands[i].name);
  }
  if (argc > 1) fail(ErrorKind::usage, "the commands are {}; see holdfast --help", fmt::join(names, ", "));
  fmt::print(stderr, "{}", program.help());
  return kBadUsage;
}

}  // namespace

int main(int argc, char** argv) {
  const auto report = [](const char* message) { std::fprintf(stderr, "holdfast: %s\n", printable(message).c_str()); };
  std::signal(SIGXFSZ, SIG_IGN);  // so that a file-size limit is an error with a message, like a full disk
  try {
    const int status = run(argc, argv);
    if (std::fflush(stdout) != 0) fail(ErrorKind::data, "cannot write the results: {}", std::strerror(errno));
    return status;
  } catch (const Error& error) {
    report(error.what());
    return error.kind() == ErrorKind::usage ? kBadUsage : kFailed;
  } catch (const std::bad_alloc&) {
    report("out of memory; lower --width, --image-size, --batch-size or --buffer-size");
  } catch (const std::exception& error) {
    report(error.what());
  }
  return kFailed;
}

}  // namespace holdfast::cli
