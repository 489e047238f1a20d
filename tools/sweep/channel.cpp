#include "tools/sweep/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <cstring>
#include <sstream>

namespace holdfast::sweep {

bool Channel::is_ready(int milliseconds) const {
  pollfd request{.fd = socket(), .events = POLLIN};
  return poll(&request, 1, milliseconds) > 0;
}

void Channel::stop_sending() const { shutdown(socket(), SHUT_WR); }

void Channel::send(const std::vector<std::string>& words) const {
  std::string message;
  for (const std::string& word : words) message.append(word).push_back('\0');
  if (::send(socket(), message.data(), message.size(), MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET) {
    fail(ErrorKind::internal, "a sweep and its worker cannot talk: {}", std::strerror(errno));
  }
}

std::vector<std::string> Channel::receive() const {
  const ssize_t size = recv(socket(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
  std::string message(std::max<ssize_t>(size, 0), '\0');
  if (size <= 0 || recv(socket(), message.data(), size, 0) != size) return {};
  std::vector<std::string> words;
  std::istringstream stream(message);
  for (std::string word; std::getline(stream, word, '\0');) words.push_back(word);
  return words;
}

void Channel::send(size_t number, const Job& job) const {
  std::vector<std::string> words{std::to_string(number), job.folder, std::to_string(job.images),
                                 std::to_string(job.weights)};
  for (const auto& [name, text] : job.settings) words.insert(words.end(), {name, text});
  send(words);
}

std::optional<std::pair<size_t, Job>> Channel::receive_job() const {
  const std::vector<std::string> words = receive();
  if (words.empty()) return std::nullopt;
  Job job{{}, words.at(1), std::stoull(words.at(2)), std::stoull(words.at(3))};
  for (size_t i = 4; i < words.size(); i += 2) job.settings[words[i]] = words.at(i + 1);
  return std::pair(std::stoull(words[0]), std::move(job));
}

void Channel::send(const Report& report) const {
  send({std::to_string(static_cast<int>(report.kind)), std::to_string(report.job), report.text,
        std::to_string(report.done), std::to_string(static_cast<int>(report.error))});
}

std::optional<Report> Channel::receive_report() const {
  const std::vector<std::string> words = receive();
  if (words.empty()) return std::nullopt;
  return Report{static_cast<Report::Kind>(std::stoi(words[0])), std::stoull(words.at(1)), words.at(2),
                std::stod(words.at(3)), static_cast<ErrorKind>(std::stoi(words.at(4)))};
}

}  // namespace holdfast::sweep
