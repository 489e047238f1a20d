#include "engine/io/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstring>

#include "kernels/backend/host/files.h"
#include "kernels/backend/host/threads.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

// Ends with a null.
std::vector<char*> environment_without(const std::vector<std::string>& names) {
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view name(*variable, std::strcspn(*variable, "="));
    if (std::find(names.begin(), names.end(), name) == names.end()) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

}  // namespace

Process::Process(std::vector<std::string> words, const Setup& setup) {
  const std::string program = words[0];
  name_ = words[0] = program == kThisProgram ? program_invocation_short_name : program;
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const std::vector<char*> variables = environment_without(setup.unset_variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, setup.input, STDIN_FILENO);
  if (setup.output >= 0) posix_spawn_file_actions_adddup2(&actions, setup.output, STDOUT_FILENO);
  const Unbound unbound;
  const int error = posix_spawnp(&id_, program.c_str(), &actions, nullptr, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error == EAGAIN || error == ENOMEM) fail(ErrorKind::memory, "cannot start {}: {}", name_, std::strerror(error));
  if (error != 0) fail(ErrorKind::data, "cannot run {}, which must be installed: {}", name_, std::strerror(error));
}

Process::~Process() {
  if (id_ != 0) waitpid(id_, nullptr, 0);
}

Process::End Process::wait() {
  int status = 0;
  while (waitpid(id_, &status, 0) < 0) {
    if (errno != EINTR) fail(ErrorKind::data, "lost track of {}: {}", name_, std::strerror(errno));
  }
  id_ = 0;
  return WIFSIGNALED(status) ? End{.signal = WTERMSIG(status)} : End{.status = WEXITSTATUS(status)};
}

ProgramResult run_program(std::vector<std::string> words, const std::string& input_file) {
  const Descriptor input(open(input_file.c_str(), O_RDONLY | O_CLOEXEC));
  if (input.number() < 0) fail(ErrorKind::data, "cannot read {}: {}", input_file, std::strerror(errno));
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(ErrorKind::data, "cannot run {}: {}", words[0], std::strerror(errno));
  const Descriptor ours(ends[0]);
  // Their end is closed with this statement, so that reading stops when the program does.
  Process process(std::move(words), {input.number(), Descriptor(ends[1]).number()});

  ProgramResult result{};
  std::array<char, 4096> block{};
  for (ssize_t count = 0; (count = read(ours.number(), block.data(), block.size())) > 0;) {
    result.output.append(block.data(), count);
  }
  const Process::End end = process.wait();
  result.status = end.signal != 0 ? 128 + end.signal : end.status;
  return result;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("_-+./:,", letter);
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace holdfast
