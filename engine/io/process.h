// Running the system's programs. There is no shell, so each word reaches the program as it is.
#pragma once

#include <string>
#include <vector>

namespace holdfast {

// The program that is running, even if its file has been replaced since.
constexpr const char* kThisProgram = "/proc/self/exe";

struct ProgramResult {
  int status;  // as a shell gives it
  std::string output;
};

// Its standard error is ours.
ProgramResult run_program(std::vector<std::string> words, const std::string& input_file = "/dev/null");

// For a command that a shell will read: quoted, if it needs to be.
std::string shell_word(const std::string& word);

}  // namespace holdfast
