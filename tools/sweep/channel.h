// How a sweep and one of its workers talk: whole messages of words, over a socket.
#pragma once

#include <optional>

#include "data/readers/files.h"
#include "tools/sweep/job.h"

namespace holdfast::sweep {

// From a worker, about one of its jobs.
struct Report {
  enum class Kind {
    progress,
    notice,
    ended,   // its outcome is final, and in its folder
    locked,  // another sweep has it
    failed,
  };

  Kind kind;
  size_t job;
  std::string text;
  double done = 0;
  ErrorKind error = ErrorKind::internal;
};

class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  int socket() const { return socket_.number(); }
  // Whether a receive would return at once, after waiting for at most this long.
  bool is_ready(int milliseconds) const;
  // The other side receives none from then on, and may still send.
  void stop_sending() const;

  // A message to a process that has gone is dropped, and receiving then gives none.
  void send(size_t number, const Job& job) const;
  void send(const Report& report) const;
  std::optional<std::pair<size_t, Job>> receive_job() const;
  std::optional<Report> receive_report() const;

 private:
  void send(const std::vector<std::string>& words) const;
  std::vector<std::string> receive() const;

  Descriptor socket_;
};

}  // namespace holdfast::sweep
