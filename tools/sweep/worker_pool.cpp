#include "tools/sweep/worker_pool.h"

#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <list>
#include <sstream>
#include <utility>

#include "engine/io/process.h"
#include "kernels/backend/host/threads.h"
#include "tools/sweep/channel.h"

namespace holdfast::sweep {
namespace {

using Clock = std::chrono::steady_clock;

// Ends with a null. With these variables, every worker would bind its threads to the same first cores.
std::vector<char*> environment_without_binding() {
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view name(*variable, std::strcspn(*variable, "="));
    if (name != "OMP_PROC_BIND" && name != "OMP_PLACES" && name != "GOMP_CPU_AFFINITY") variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

// `holdfast sweep FILE --worker DEVICE`. A fork alone would not do, since neither OpenMP nor CUDA survives one.
class WorkerProcess {
 public:
  WorkerProcess(const std::string& file, const std::string& device) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) refuse(errno);
    channel_.emplace(ends[0]);
    const Descriptor theirs(ends[1]);
    const std::array<const char*, 7> words{"holdfast", "sweep", "--worker", device.c_str(), "--", file.c_str()};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs.number(), STDIN_FILENO);
    const Unbound unbound;
    const int error = posix_spawn(&id_, kThisProgram, &actions, nullptr, const_cast<char**>(words.data()),
                                  environment_without_binding().data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) refuse(error);
  }
  ~WorkerProcess() { end(); }

  const Channel& channel() const { return *channel_; }

  // Waits until it has saved its runs, and returns in words how it ended.
  std::string end() {
    int status = 0;
    if (channel_) channel_.reset(), waitpid(id_, &status, 0);
    if (!WIFSIGNALED(status)) return fmt::format("its worker ended early, with the status {}", WEXITSTATUS(status));
    if (WTERMSIG(status) == SIGKILL) return "its worker was killed, as when memory runs out; a lower --jobs needs less";
    return fmt::format("its worker crashed: {}", strsignal(WTERMSIG(status)));
  }

 private:
  [[noreturn]] static void refuse(int error) {
    fail(ErrorKind::memory, "cannot start a worker: {}; lower --jobs", std::strerror(error));
  }

  pid_t id_ = 0;
  std::optional<Channel> channel_;
};

class Dispatcher {
 public:
  Dispatcher(const Plan& plan, std::span<const Entry* const> entries, const Crew& crew, const CrewObserver& observer)
      : plan_(plan), pack_(crew.pack), observer_(observer) {
    for (const Entry* entry : entries) queue_.push_back({entry});
    for (const std::string& device : crew.devices) posts_.push_back({device});
  }

  void run() {
    for (;;) {
      is_stopping_ = observer_.should_stop();
      if (!is_stopping_) hand_out();
      std::vector<pollfd> sockets;
      double done = ended_;
      size_t running = 0;
      for (Post& post : posts_) {
        if (post.process && (is_stopping_ || (queue_.empty() && post.tasks.empty()))) retire(post);
        if (post.process) sockets.push_back({.fd = post.process->channel().socket(), .events = POLLIN});
        running += post.tasks.size();
        for (const Task& task : post.tasks) done += task.done;
      }
      if (sockets.empty() && (is_stopping_ || queue_.empty())) return;
      observer_.progress(done, running);
      poll(sockets.data(), sockets.size(), 100);
      for (Post& post : posts_) {
        while (post.process && post.process->channel().is_ready(0)) listen(post);
      }
    }
  }

 private:
  struct Task {
    const Entry* entry;
    bool needs_solitude = false, had_company = false;
    Clock::time_point not_before;
    double done = 0;
  };
  using Tasks = std::list<Task>;

  // A place for a worker, which is started when there is work.
  struct Post {
    std::string device;
    std::unique_ptr<WorkerProcess> process;
    Tasks tasks;
    bool is_retiring = false;
  };

  static void retire(Post& post) {
    if (!std::exchange(post.is_retiring, true)) post.process->channel().stop_sending();
  }

  // The least busy one that has room.
  Post* post_for(const Task& task) {
    Post* best = nullptr;
    for (Post& post : posts_) {
      const bool alone = task.needs_solitude || (!post.tasks.empty() && post.tasks.front().needs_solitude);
      if (post.is_retiring || post.tasks.size() >= (alone ? 1 : pack_)) continue;
      if (best == nullptr || post.tasks.size() < best->tasks.size()) best = &post;
    }
    return best;
  }

  void hand_out() {
    while (!queue_.empty() && queue_.front().not_before <= Clock::now()) {
      Post* post = post_for(queue_.front());
      if (post == nullptr) return;
      if (!post->process) post->process = std::make_unique<WorkerProcess>(plan_.file().path, post->device);
      const Entry& entry = *queue_.front().entry;
      post->process->channel().send(entry.number, *entry.job);
      post->tasks.splice(post->tasks.end(), queue_, queue_.begin());
      for (Task& task : post->tasks) task.had_company |= post->tasks.size() > 1;
    }
  }

  void listen(Post& post) {
    const std::optional<Report> report = post.process->channel().receive_report();
    if (!report) return bury(post);
    const auto task = std::find_if(post.tasks.begin(), post.tasks.end(),
                                   [&](const Task& known) { return known.entry->number == report->job; });
    switch (report->kind) {
      case Report::Kind::progress:
        task->done = report->done;
        return;
      case Report::Kind::notice:
        return observer_.notice(report->text);
      case Report::Kind::locked:
        observer_.notice("another sweep is at work in this folder; its runs are waited for, not repeated");
        return requeue(post, task, task->needs_solitude, std::chrono::milliseconds(250));
      case Report::Kind::ended:
        return end(post, task, Outcome::read(task->entry->job->folder));
      case Report::Kind::failed:
        if (report->error == ErrorKind::device) retire(post);  // some of CUDA's errors last as long as the process
        return handle_failure(post, task, report->text,
                              report->error == ErrorKind::device || report->error == ErrorKind::memory);
    }
  }

  void bury(Post& post) {
    const std::string cause = post.process->end();
    const bool was_asked = std::exchange(post.is_retiring, false) || observer_.should_stop();
    post.process.reset();
    while (!post.tasks.empty()) {
      const auto task = post.tasks.begin();
      was_asked ? requeue(post, task, task->needs_solitude) : handle_failure(post, task, cause, true);
    }
  }

  void handle_failure(Post& post, Tasks::iterator task, const std::string& error, bool company_may_cause_it) {
    if (company_may_cause_it && task->had_company) {
      observer_.notice(fmt::format("{} will go on alone: {}", plan_.describe(*task->entry), error));
      return requeue(post, task, /*needs_solitude=*/true);
    }
    try {
      record_failure(task->entry->job->folder, error);
    } catch (const Error& unwritten) {
      observer_.notice(unwritten.what());
    }
    end(post, task, {Outcome::State::failed, error});
  }

  void requeue(Post& post, Tasks::iterator task, bool needs_solitude, Clock::duration delay = {}) {
    queue_.push_back({.entry = task->entry, .needs_solitude = needs_solitude, .not_before = Clock::now() + delay});
    post.tasks.erase(task);
  }

  void end(Post& post, Tasks::iterator task, const Outcome& outcome) {
    ++ended_;
    observer_.ended(*task->entry, outcome);
    post.tasks.erase(task);
  }

  const Plan& plan_;
  size_t pack_;
  const CrewObserver& observer_;
  Tasks queue_;
  std::vector<Post> posts_;
  int ended_ = 0;
  bool is_stopping_ = false;
};

}  // namespace

Crew Crew::of(const Plan& plan, int jobs, int pack) {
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

std::string Crew::describe() const {
  const std::string where = devices[0] == "cpu" ? "the CPU" : fmt::format("{}", fmt::join(devices, ", "));
  return fmt::format("{} at a time on {}", devices.size() * pack, where);
}

void run_all(const Plan& plan, std::span<const Entry* const> entries, const Crew& crew, const CrewObserver& observer) {
  Dispatcher(plan, entries, crew, observer).run();
}

}  // namespace holdfast::sweep
