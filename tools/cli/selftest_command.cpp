// The items run in a second process, which prints a line of JSON for each. If it dies, another goes on after that item.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "engine/io/process.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/error.h"
#include "methods/trainer/storage/json.h"
#include "tools/cli/command.h"
#include "tools/cli/console.h"
#include "tools/selftest/items.h"

namespace holdfast::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kWorker = "worker";  // its value is the first item to run, or this:
constexpr const char* kDescribe = "describe";
constexpr unsigned kOpeningSeconds = 120;
constexpr auto kShift = std::chrono::seconds(10);  // then a worker starts no more items, and the file is written

// The file is for strangers. A path may hold spaces, and names of users and hosts, so all from its start is left out.
std::string without_paths(const std::string& text) {
  const size_t slash = text.find('/');
  return slash == std::string::npos ? text : text.substr(0, text.rfind(' ', slash) + 1) + "[path left out]";
}

// In the order of `only`, which has commas between the first words of the names that it wants.
std::vector<selftest::Item> chosen_items(const std::vector<selftest::Item>& items, const std::string& only) {
  if (only.empty()) return items;
  std::vector<selftest::Item> chosen;
  std::istringstream list(only);
  for (std::string words; std::getline(list, words, ',');) {
    const size_t before = chosen.size();
    std::copy_if(items.begin(), items.end(), std::back_inserter(chosen),
                 [&](const selftest::Item& item) { return (item.name + " ").starts_with(words + " "); });
    if (chosen.size() == before) {
      fail(ErrorKind::usage, "--only: no item of this device starts with '{}'; try op, method or step", words);
    }
  }
  return chosen;
}

Json failure(const std::string& name, const std::string& status, const std::string& message) {
  Console().line(fmt::format("{}: {}: {}", name, status, message));
  return {{"name", name}, {"status", status}, {"message", without_paths(message)}};
}

Json record_of(const std::string& name, const selftest::Findings& findings) {
  Json record{{"name", name}, {"status", "passed"}};
  const auto share = [](const checks::Deviation& of) { return of.error == 0 ? 0 : of.error / of.tolerance; };
  const auto worst = std::max_element(findings.deviations.begin(), findings.deviations.end(),
                                      [&](const auto& a, const auto& b) { return share(a) < share(b); });
  if (worst != findings.deviations.end()) {
    if (!worst->is_allowed()) record = failure(name, "wrong", worst->describe());
    record["comparisons"] = findings.deviations.size();
    record["worst"] = {{"what", worst->what}, {"error", worst->error}, {"tolerance", worst->tolerance}};
  }
  if (const auto& timing = findings.timing) {
    record.update({{"median_ms", timing->median_ms}, {"low_ms", timing->low_ms}, {"high_ms", timing->high_ms}});
  }
  return record;
}

void send(const Json& record) {
  fmt::print("\n{}\n", to_text(record));  // on a line of its own, whatever a library has printed
  std::fflush(stdout);
}

void run_items(std::span<const selftest::Item> items) {
  const auto shift_end = Clock::now() + kShift;
  for (const selftest::Item& item : items) {
    const auto start = Clock::now();
    if (start > shift_end) return;
    alarm(item.most_seconds);
    try {
      Json record = record_of(item.name, item.run());
      record["seconds"] = std::chrono::duration<double>(Clock::now() - start).count();
      send(record);
    } catch (const std::exception& error) {
      return send(failure(item.name, "error", error.what()));  // a card may be of no more use to this process
    }
  }
}

void describe(const DeviceInfo& device, const std::vector<selftest::Item>& items) {
  Json description{{"device", without_paths(fmt::format("{} ({})", device.name, device.description))}};
  for (const std::string& line : describe_cuda()) description["gpu_libraries"].push_back(without_paths(line));
  for (const selftest::Item& item : items) description["items"].push_back(item.name);
  send(description);
}

void work(const Settings& settings, const std::string& task, const std::string& only) {
  RuntimeOptions options;
  OptionList list;
  options.declare(list);
  list.apply(settings);
  alarm(kOpeningSeconds);
  const selftest::Selftest selftest = selftest::selftest_for(options);
  const std::vector<selftest::Item> items = chosen_items(selftest.items, only);
  if (task == kDescribe) return describe(selftest.device, items);
  run_items(std::span(items).subspan(std::min(items.size(), std::stoul(task))));
}

struct WorkerResult {
  int status;
  std::vector<Json> records;

  WorkerResult(const Settings& settings, const std::string& task) {
    std::vector<std::string> words{kThisProgram, "selftest", fmt::format("--{}={}", kWorker, task)};
    for (const auto& [name, value] : settings) words.insert(words.end(), {"--" + name, value});
    const ProgramResult result = run_program(words);
    status = result.status;
    std::istringstream lines(result.output);
    for (std::string line; std::getline(lines, line);) {
      if (Json record = Json::parse(line, nullptr, false); record.is_object()) records.push_back(std::move(record));
    }
  }

  Json failure_of(const std::string& name) const {
    if (status == 128 + SIGALRM) return failure(name, "hung", "it did not end in time");
    if (status > 128) return failure(name, "crashed", strsignal(status - 128));
    return failure(name, "error", fmt::format("its process ended with status {}", status));
  }
};

bool has_passed(const Json& record) { return record["status"] == "passed"; }

class Report {
 public:
  explicit Report(std::string file) : file_(std::move(file)) { write(); }

  Json& items() { return json_["items"]; }
  void describe(const Json& description) {
    for (const char* key : {"device", "gpu_libraries"}) json_[key] = description[key];
  }
  void write() const { replace_file(file_, {to_text(json_, 1), "\n"}); }

  // Writes it for the last time, prints its summary, and gives the exit status.
  int finish() {
    const auto passed = std::count_if(items().begin(), items().end(), has_passed);
    json_["passed"] = passed == std::ssize(items());
    write();
    for (const Json& record : items()) {
      const std::string name = record["name"];
      if (!has_passed(record)) fmt::print("{:48} FAILED: {}\n", name, record["message"].get<std::string>());
      if (record.contains("median_ms")) fmt::print("{:48} {:.3f} ms\n", name, record["median_ms"].get<double>());
    }
    fmt::print("{} of {} items passed; {} has the details\n", passed, items().size(), printable(file_));
    return json_["passed"] ? 0 : 1;
  }

 private:
  std::string file_;
  Json json_{{"format", 1},       {"holdfast", HOLDFAST_VERSION}, {"passed", false},
             {"device", nullptr}, {"gpu_libraries", nullptr},     {"items", Json::array()}};
};

int supervise(const Settings& settings, const std::string& file) {
  constexpr int kBadUsage = 2;
  const WorkerResult opening(settings, kDescribe);
  if (opening.status == kBadUsage) return kBadUsage;  // it has said why
  Report report(file);
  Json& items = report.items();
  if (opening.status != 0 || opening.records.empty()) {
    items.push_back(opening.failure_of("opening the device"));
    return report.finish();
  }
  const Json& description = opening.records.back();
  report.describe(description);
  for (const Json& name : description["items"]) items.push_back({{"name", name}, {"status", "not run"}});

  Console console;
  console.line("device: " + description["device"].get<std::string>());
  for (size_t next = 0, count = items.size(); next < count; report.write()) {
    console.line(fmt::format("item {} of {}: {}", next + 1, count, items[next]["name"].get<std::string>()));
    const WorkerResult worker(settings, std::to_string(next));
    for (const Json& record : worker.records) items[next++] = record;
    if (worker.status == 0 && !worker.records.empty()) continue;
    const Json record = worker.failure_of(next < count ? items[next]["name"].get<std::string>() : "closing the device");
    items[next++] = record;
  }
  return report.finish();
}

int run_selftest(const std::vector<std::string>& /*positionals*/, Settings settings) {
  const auto take = [&](const char* name, const char* otherwise) {
    const auto given = settings.extract(name);
    return given ? given.mapped() : otherwise;
  };
  const std::string file = take("out", "holdfast-selftest.json"), task = take(kWorker, "");
  if (task.empty()) return supervise(settings, file);
  const std::string only = take("only", "");
  work(settings, task, only);
  return 0;
}

}  // namespace

Command selftest_command() {
  RuntimeOptions runtime;
  OptionList list;
  runtime.declare(list);
  std::vector<Flag> flags = flags_of(list);
  std::erase_if(flags, [](const Flag& flag) { return flag.name != "device" && flag.name != "threads"; });
  flags.push_back({"out", "FILE", "where the results go [holdfast-selftest.json]", "Options"});
  flags.push_back({"only", "WORDS,...", "the items whose names start so: card, op, method, step [all]", "Options"});
  flags.push_back({kWorker, "TASK"});  // with no group, --help leaves it out
  return {.name = "selftest",
          .summary = "Check that a device computes rightly, and time it",
          .examples =
              "Examples:\n"
              "  holdfast selftest --device cuda --out h100.json    # a file to attach to a report\n"
              "  holdfast selftest --only 'op,method dare-paper'",
          .flags = flags,
          .run = run_selftest};
}

}  // namespace holdfast::cli
