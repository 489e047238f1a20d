#include "tools/sweep/slurm.h"

#include <fmt/chrono.h>
#include <unistd.h>

#include <ctime>

#include "engine/io/process.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"

namespace holdfast::sweep {
namespace {

namespace fs = std::filesystem;

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  return parts;
}

constexpr size_t kMostJobs = 1000;  // within the default MaxArraySize

// Slurm sends USR1 to the shell alone, before the time limit. It sends TERM to every process when it pre-empts or
// cancels, and kills what is left once the shell has ended. The job's own id would not do for scontrol: that of an
// array's last job names the whole array. And sbatch's --output cannot name every folder, such as one with a backslash.
constexpr const char* kScript = R"(#!/bin/bash
shares=({shares})
exec &>>{folder}/"${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID.log"
trap 'out_of_time=yes; kill -TERM $sweep' USR1
trap : TERM
{command} --share "${{shares[SLURM_ARRAY_TASK_ID]}}" &
sweep=$!
while wait $sweep; status=$?; kill -0 $sweep 2>/dev/null; do :; done
if [[ $out_of_time && $status -gt 128 ]]; then
  scontrol requeue "${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID"
fi
exit $status
)";

// Returns the command that runs the copies. The numbers of the runs, and their digests, hold only for these two files.
std::string freeze(const SweepFile& file, const fs::path& folder) {
  const fs::path program = folder / "holdfast", copy = folder / "sweep.toml";
  fs::create_directories(folder);
  replace_file(program, {read_file(kThisProgram)});
  fs::permissions(program, fs::status(kThisProgram).permissions());
  replace_file(copy, {file.text});

  return fmt::format("{} sweep {} --out {}", shell_word(program), shell_word(copy), shell_word(file.out));
}

std::vector<std::string> shares_of(std::span<const Entry* const> entries, size_t runs_to_a_job) {
  std::vector<std::string> shares;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i % runs_to_a_job == 0) shares.emplace_back();
    shares.back() += fmt::format("{}{}", shares.back().empty() ? "" : ",", entries[i]->number);
  }
  return shares;
}

std::vector<std::string> sbatch_words(const Plan& plan, size_t jobs) {
  const SweepFile& file = plan.file();
  std::vector<std::string> words{"sbatch", "--parsable", "--requeue", "--signal=B:USR1@60", "--output=/dev/null"};
  words.push_back("--job-name=" + file.name());
  words.push_back(fmt::format("--cpus-per-task={}", plan.most_threads()));
  words.push_back(fmt::format("--array=0-{}{}", jobs - 1, file.at_once > 0 ? fmt::format("%{}", file.at_once) : ""));
  for (const auto& [name, text] : file.slurm) {
    if (text != "off") words.push_back(text == "on" ? "--" + name : fmt::format("--{}={}", name, text));
  }
  return words;
}

}  // namespace

void submit(const Plan& plan, std::span<const std::string> flags, int pack,
            const std::function<void(const JobArray&)>& submitted) {
  const std::vector<const Entry*> trials = plan.to_do(Stage::trials), finals = plan.to_do(Stage::finals);
  if (trials.empty() && finals.empty()) return;
  const fs::path folder =
      fs::absolute(plan.file().out / "slurm" / fmt::format("{:%Y%m%d-%H%M%S}-{}", local_time(), getpid()));
  std::string command = freeze(plan.file(), folder) + fmt::format(" --jobs 1 --pack {}", std::max(pack, 1));
  for (const std::string& word : flags) command += " " + shell_word(word);

  std::string earlier;
  for (const std::vector<const Entry*>* entries : {&trials, &finals}) {
    if (entries->empty()) continue;
    const std::vector<std::string> shares =
        shares_of(*entries, std::max<size_t>(pack, (entries->size() + kMostJobs - 1) / kMostJobs));
    const fs::path script = folder / (entries == &trials ? "trials.sh" : "finals.sh");
    replace_file(script, {fmt::format(kScript, fmt::arg("shares", fmt::format("{}", fmt::join(shares, " "))),
                                      fmt::arg("folder", shell_word(folder)), fmt::arg("command", command))});

    std::vector<std::string> words = sbatch_words(plan, shares.size());
    if (!earlier.empty()) words.push_back("--dependency=afterany:" + earlier);
    words.push_back(script);
    try {
      const ProgramResult result = run_program(words);
      earlier = result.output.substr(0, result.output.find_first_not_of("0123456789"));
      if (result.status != 0 || earlier.empty()) {
        fail(ErrorKind::usage, "sbatch took no job; see its message, and [slurm] in {}", plan.file().path.string());
      }
    } catch (const Error&) {
      if (entries == &trials || trials.empty()) fs::remove_all(folder);  // no job needs it
      throw;
    }
    submitted({earlier, shares.size(), entries->size(), folder});
  }
}

}  // namespace holdfast::sweep
