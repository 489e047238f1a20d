#include "tools/sweep/worker.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <list>

#include "methods/trainer/run.h"
#include "tools/sweep/channel.h"
#include "tools/sweep/outcome.h"

namespace holdfast::sweep {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using ReportKind = Report::Kind;

// It covers the outcome too, and the time before a Run takes its own lock.
int open_lock(const fs::path& folder) {
  std::error_code failed;  // opening will say why
  fs::create_directories(folder, failed);
  const int lock = open((folder / kLockFileName).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (lock < 0) fail(ErrorKind::data, "cannot write in {}: {}", folder.string(), std::strerror(errno));
  return lock;
}

class Worker {
 public:
  explicit Worker(std::string device) : device_(std::move(device)) {}

  void serve(const std::function<bool()>& should_stop) {
    while (!should_stop()) {
      if (channel_.is_ready(active_runs_.empty() ? 200 : 0)) {
        auto message = channel_.receive_job();
        if (!message) break;
        ActiveRun& active = active_runs_.emplace_back(message->first, std::move(message->second));
        take_turn(active, [&] { return begin(active); });
      } else {
        for (ActiveRun& active : active_runs_) take_turn(active, [&] { return advance(active); });
      }
      active_runs_.remove_if([](const ActiveRun& active) { return active.run == nullptr; });
    }
    for (ActiveRun& active : active_runs_) take_turn(active, [&] { return save(active); });
  }

 private:
  struct ActiveRun {
    ActiveRun(size_t its_number, Job its_job) : number(its_number), job(std::move(its_job)) {}

    size_t number;
    Job job;
    std::optional<Descriptor> lock;
    std::unique_ptr<Run> run;
    Clock::time_point next_report;
  };

  // `action` returns none while the task goes on. The report comes last, when its memory and its folder are free.
  template <class Action>
  void take_turn(ActiveRun& active, const Action& action) {
    Report report{ReportKind::failed, active.number};
    try {
      const std::optional<ReportKind> end = unless_diverged(active, action);
      if (!end) return;
      report.kind = *end;
    } catch (const Error& error) {
      report.text = error.what();
      report.error = error.kind();
    } catch (const std::bad_alloc&) {
      report.text = "out of memory; lower --jobs, --width, --image-size, --batch-size or --buffer-size";
      report.error = ErrorKind::memory;
    } catch (const std::exception& error) {
      report.text = error.what();
    }
    active.run.reset();
    active.lock.reset();
    channel_.send(report);
  }

  template <class Action>
  static std::optional<ReportKind> unless_diverged(const ActiveRun& active, const Action& action) try {
    return action();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::diverged) throw;
    record_divergence(active.job.folder, error.what());
    return ReportKind::ended;
  }

  std::optional<ReportKind> begin(ActiveRun& active) {
    const fs::path& folder = active.job.folder;
    active.lock.emplace(open_lock(folder));
    if (flock(active.lock->number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return ReportKind::locked;
    if (Outcome::read(folder).is_final()) return ReportKind::ended;

    Settings settings = active.job.settings;
    settings["device"] = device_;
    if (fs::exists(folder / kCheckpointFileName)) {
      settings = options_where(settings, [](const OptionScope& scope) { return scope.changes == Changes::any_time; });
      std::erase_if(settings, [](const auto& setting) { return setting.second == "auto"; });  // it keeps what it chose
      active.run = Run::resume(folder, settings, environment(active, /*is_new=*/false));
      if (active.run != nullptr) return std::nullopt;
      record_results(folder, Checkpoint::read(folder).history.results);
      return ReportKind::ended;
    }
    RunFolder(folder, RunFolder::Use::resume).clear();  // it may have been killed before its first checkpoint
    require_unchanged(digest_of_weights(settings) == active.job.weights, "--init weights");
    settings["out"] = folder;
    active.run = Run::start(settings, environment(active, /*is_new=*/true));
    return std::nullopt;
  }

  std::optional<ReportKind> advance(ActiveRun& active) {
    if (!active.run->advance()) {
      record_results(active.job.folder, active.run->results());
      return ReportKind::ended;
    }
    if (const Clock::time_point now = Clock::now(); now >= active.next_report) {
      active.next_report = now + std::chrono::milliseconds(250);
      channel_.send(
          {.kind = ReportKind::progress, .job = active.number, .done = active.run->trainer().progress().done});
    }
    return std::nullopt;
  }

  static std::optional<ReportKind> save(ActiveRun& active) {
    active.run->save();
    forget_failure(active.job.folder);
    return std::nullopt;
  }

  static void require_unchanged(bool is_unchanged, std::string_view what) {
    if (!is_unchanged) fail(ErrorKind::data, "the {} have changed since the sweep began; start it again", what);
  }

  // A run that resumes checks its images against its checkpoint.
  Run::Environment environment(const ActiveRun& active, bool is_new) {
    const auto load = [this, &active, is_new](const DataRequest& request, const LoadObserver& observer) {
      Dataset data = load_dataset(request, observer);
      const uint64_t digest = digest_of_images(data);
      require_unchanged(!is_new || digest == active.job.images, "images");
      std::weak_ptr<const std::byte>& shared = pixels_[digest];
      if (auto pixels = shared.lock()) data.pixels = std::move(pixels);
      shared = data.pixels;
      return data;
    };
    return {load, {.notice = [this, &active](const std::string& text) {
              channel_.send({ReportKind::notice, active.number, text});
            }}};
  }

  std::string device_;
  Channel channel_{STDIN_FILENO};
  std::map<uint64_t, std::weak_ptr<const std::byte>> pixels_;
  std::list<ActiveRun> active_runs_;
};

}  // namespace

void work(const std::string& device, const std::function<bool()>& should_stop) { Worker(device).serve(should_stop); }

std::vector<std::string> usable_gpus(const std::function<void(const std::string&)>& refuse) {
  constexpr int kMostGpus = 64;
  std::vector<std::string> names;
  for (int ordinal = 0; ordinal < kMostGpus; ++ordinal) {
    std::string name;
    try {
      name = open_cuda(ordinal)->info().name;
      names.push_back(Runtime({.device = name}).device().info().name);
    } catch (const Error& error) {
      if (!name.empty()) refuse(error.what());  // the others are absent, or full
    }
  }
  return names;
}

}  // namespace holdfast::sweep
