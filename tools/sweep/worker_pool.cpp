#include "tools/sweep/worker_pool.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <cstring>
#include <list>
#include <sstream>
#include <utility>

#include "engine/io/process.h"
#include "kernels/backend/host/threads.h"
#include "kernels/base/format.h"
#include "tools/sweep/channel.h"

namespace holdfast::sweep {
namespace {

using Clock = std::chrono::steady_clock;

// `holdfast sweep FILE --worker DEVICE`. A fork alone would not do, since neither OpenMP nor CUDA survives one.
class WorkerProcess {
 public:
  WorkerProcess(const std::string& file, const std::string& device) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) refuse(std::strerror(errno));
    channel_.emplace(ends[0]);
    const Descriptor theirs(ends[1]);
    // With these variables, every worker would bind its threads to the same first cores.
    const Process::Setup setup{.input = theirs.number(),
                               .unset_variables = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"}};
    try {
      process_.emplace(std::vector<std::string>{kThisProgram, "sweep", "--worker", device, "--", file}, setup);
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

  const Channel& channel() const { return *channel_; }

  // Waits until it has saved its runs, and returns in words how it ended.
  std::string end() {
    channel_.reset();
    const auto [status, signal] = process_->wait();
    if (signal == 0) return fmt::format("its worker ended early, with the status {}", status);
    if (signal == SIGKILL) return "its worker was killed, as when memory runs out; a lower --jobs needs less";
    return fmt::format("its worker crashed: {}", strsignal(signal));
  }

 private:
  [[noreturn]] static void refuse(const char* cause) {
    fail(ErrorKind::memory, "cannot start a worker: {}; lower --jobs", cause);
  }

  std::optional<Process> process_;
  std::optional<Channel> channel_;  // destroyed first, which tells the process to end
};

class Dispatcher {
 public:
  Dispatcher(const Plan& plan, std::span<const Entry* const> entries, const WorkerPool& pool,
             const WorkerPoolObserver& observer)
      : plan_(plan), pack_(pool.pack), observer_(observer) {
    for (const Entry* entry : entries) queue_.push_back({entry});
    for (const std::string& device : pool.devices) slots_.push_back({device});
  }

  void run() {
    for (;;) {
      is_stopping_ = observer_.should_stop();
      if (!is_stopping_) hand_out();
      std::vector<pollfd> sockets;
      double done = ended_;
      size_t running = 0;
      for (WorkerSlot& slot : slots_) {
        if (slot.process && (is_stopping_ || (queue_.empty() && slot.active_runs.empty()))) retire(slot);
        if (slot.process) sockets.push_back({.fd = slot.process->channel().socket(), .events = POLLIN});
        running += slot.active_runs.size();
        for (const ActiveRun& active : slot.active_runs) done += active.done;
      }
      if (sockets.empty() && (is_stopping_ || queue_.empty())) return;
      observer_.progress(done, running);
      poll(sockets.data(), sockets.size(), 100);
      for (WorkerSlot& slot : slots_) {
        while (slot.process && slot.process->channel().is_ready(0)) listen(slot);
      }
    }
  }

 private:
  struct ActiveRun {
    const Entry* entry;
    bool needs_solitude = false, had_company = false;
    Clock::time_point not_before;
    double done = 0;
  };
  using ActiveRuns = std::list<ActiveRun>;

  // A place for a worker, which is started when there is work.
  struct WorkerSlot {
    std::string device;
    std::unique_ptr<WorkerProcess> process;
    ActiveRuns active_runs;
    bool is_retiring = false;
  };

  static void retire(WorkerSlot& slot) {
    if (!std::exchange(slot.is_retiring, true)) slot.process->channel().stop_sending();
  }

  // The least busy one that has room.
  WorkerSlot* post_for(const ActiveRun& active) {
    WorkerSlot* best = nullptr;
    for (WorkerSlot& slot : slots_) {
      const bool alone =
          active.needs_solitude || (!slot.active_runs.empty() && slot.active_runs.front().needs_solitude);
      if (slot.is_retiring || slot.active_runs.size() >= (alone ? 1 : pack_)) continue;
      if (best == nullptr || slot.active_runs.size() < best->active_runs.size()) best = &slot;
    }
    return best;
  }

  void hand_out() {
    while (!queue_.empty() && queue_.front().not_before <= Clock::now()) {
      WorkerSlot* slot = post_for(queue_.front());
      if (slot == nullptr) return;
      if (!slot->process) slot->process = std::make_unique<WorkerProcess>(plan_.file().path, slot->device);
      const Entry& entry = *queue_.front().entry;
      slot->process->channel().send(entry.number, *entry.job);
      slot->active_runs.splice(slot->active_runs.end(), queue_, queue_.begin());
      for (ActiveRun& active : slot->active_runs) active.had_company |= slot->active_runs.size() > 1;
    }
  }

  void listen(WorkerSlot& slot) {
    const std::optional<Report> report = slot.process->channel().receive_report();
    if (!report) return handle_exit(slot);
    const auto active = std::find_if(slot.active_runs.begin(), slot.active_runs.end(),
                                     [&](const ActiveRun& known) { return known.entry->number == report->job; });
    switch (report->kind) {
      case Report::Kind::progress:
        active->done = report->done;
        return;
      case Report::Kind::notice:
        return observer_.notice(report->text);
      case Report::Kind::locked:
        observer_.notice("another sweep is at work in this folder; its runs are waited for, not repeated");
        return requeue(slot, active, active->needs_solitude, std::chrono::milliseconds(250));
      case Report::Kind::ended:
        return end(slot, active, Outcome::read(active->entry->job->folder));
      case Report::Kind::failed:
        if (report->error == ErrorKind::device) retire(slot);  // some of CUDA's errors last as long as the process
        return handle_failure(slot, active, report->text,
                              report->error == ErrorKind::device || report->error == ErrorKind::memory);
    }
  }

  void handle_exit(WorkerSlot& slot) {
    const std::string cause = slot.process->end();
    const bool was_asked = std::exchange(slot.is_retiring, false) || observer_.should_stop();
    slot.process.reset();
    while (!slot.active_runs.empty()) {
      const auto active = slot.active_runs.begin();
      was_asked ? requeue(slot, active, active->needs_solitude) : handle_failure(slot, active, cause, true);
    }
  }

  void handle_failure(WorkerSlot& slot, ActiveRuns::iterator active, const std::string& error,
                      bool company_may_cause_it) {
    if (company_may_cause_it && active->had_company) {
      observer_.notice(fmt::format("{} will go on alone: {}", plan_.describe(*active->entry), error));
      return requeue(slot, active, /*needs_solitude=*/true);
    }
    try {
      record_failure(active->entry->job->folder, error);
    } catch (const Error& unwritten) {
      observer_.notice(unwritten.what());
    }
    end(slot, active, {Outcome::State::failed, error});
  }

  void requeue(WorkerSlot& slot, ActiveRuns::iterator active, bool needs_solitude, Clock::duration delay = {}) {
    queue_.push_back({.entry = active->entry, .needs_solitude = needs_solitude, .not_before = Clock::now() + delay});
    slot.active_runs.erase(active);
  }

  void end(WorkerSlot& slot, ActiveRuns::iterator active, const Outcome& outcome) {
    ++ended_;
    observer_.ended(*active->entry, outcome);
    slot.active_runs.erase(active);
  }

  const Plan& plan_;
  size_t pack_;
  const WorkerPoolObserver& observer_;
  ActiveRuns queue_;
  std::vector<WorkerSlot> slots_;
  int ended_ = 0;
  bool is_stopping_ = false;
};

}  // namespace

WorkerPool WorkerPool::of(const Plan& plan, int jobs, int pack) {
  constexpr int kRunsToAGpu = 4;
  const std::string& device = plan.device();
  std::vector<std::string> gpus;
  if (device == "auto" || device == "cuda") {
    std::istringstream names(run_program({kThisProgram, "sweep", "--list-gpus", "--", plan.file().path}).output);
    for (std::string name; names >> name;) gpus.push_back(name);
  }
  if (gpus.empty() && device.starts_with("cuda")) gpus.push_back(device);  // if it is not there, its runs say why
  if (gpus.empty()) {
    const int workers = jobs > 0 ? jobs : std::max(1, usable_cores() / plan.most_threads());
    return {std::vector<std::string>(workers, "cpu"), std::max(pack, 1)};
  }
  if (jobs > 0 && jobs < std::ssize(gpus)) gpus.resize(jobs);
  return {gpus, pack > 0 ? pack : kRunsToAGpu};
}

std::string WorkerPool::describe() const {
  const std::string where = devices[0] == "cpu" ? "the CPU" : fmt::format("{}", fmt::join(devices, ", "));
  return fmt::format("{} at a time on {}", devices.size() * pack, where);
}

void run_all(const Plan& plan, std::span<const Entry* const> entries, const WorkerPool& pool,
             const WorkerPoolObserver& observer) {
  Dispatcher(plan, entries, pool, observer).run();
}

}  // namespace holdfast::sweep
