// Running the system's programs. There is no shell, so each word reaches the program as it is.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace holdfast {

// The program that is running, even if its file has been replaced since.
constexpr const char* kThisProgram = "/proc/self/exe";

// A child process. It may use all of our cores, whichever one the calling thread is bound to.
class Process {
 public:
  struct Setup {
    int input, output = -1;  // descriptors; with no output it shares ours, as it always does our standard error
    std::vector<std::string> unset_variables;
  };
  struct End {
    int status = 0, signal = 0;  // that it exited with, or was killed by
  };

  Process(std::vector<std::string> words, const Setup& setup);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();  // waits for it

  End wait();

 private:
  std::string name_;
  pid_t id_ = 0;  // until it has been waited for
};

struct ProgramResult {
  int status;  // as a shell gives it
  std::string output;
};

// Waits for it to end.
ProgramResult run_program(std::vector<std::string> words, const std::string& input_file = "/dev/null");

// For a command that a shell will read: quoted, if it needs to be.
std::string shell_word(const std::string& word);

}  // namespace holdfast
