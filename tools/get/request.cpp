#include "tools/get/request.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <ctime>
#include <optional>
#include <sstream>
#include <thread>

#include "data/readers/files.h"
#include "engine/io/process.h"

namespace holdfast::get {
namespace {

constexpr int kRefused = 22, kCannotResume = 33;  // curl's exit statuses
constexpr int kUnauthorized = 401, kForbidden = 403, kTooManyRequests = 429, kUnavailable = 503;
constexpr int kRetries = 5;
constexpr int64_t kLongestWait = 600;  // in seconds

struct Reply {
  int curl_status = 0, http_status = 0;
  std::optional<int64_t> retry_after;  // in seconds
};

// Empty if there is none to send.
std::string token_for(const Item& item) {
  const char* variable = std::getenv("HF_TOKEN");
  if (variable == nullptr || !item.is_on_hub) return "";
  std::istringstream words(variable);
  std::string token, more;
  if (words >> token >> more) fail(ErrorKind::usage, "HF_TOKEN holds more than one word; set it to the token alone");
  return token;
}

// The header gives a number of seconds, or a date.
std::optional<int64_t> seconds_to_wait(const char* value) {
  if (std::tm date{}; strptime(value, " %a, %d %b %Y %T GMT", &date) != nullptr) {
    return std::max<int64_t>(timegm(&date) - std::time(nullptr), 0);
  }
  if (int64_t seconds = 0; std::istringstream(value) >> seconds && seconds >= 0) return seconds;
  return std::nullopt;
}

// Of the last response, since redirects come before it.
Reply reply_in(const ProgramResult& curl) {
  constexpr std::string_view kRetryAfter = "retry-after:";
  Reply reply{curl.status};
  std::istringstream headers(curl.output);
  for (std::string line, version; std::getline(headers, line);) {
    if (line.starts_with("HTTP/")) {
      reply = {curl.status};
      std::istringstream(line) >> version >> reply.http_status;
    } else if (strncasecmp(line.c_str(), kRetryAfter.data(), kRetryAfter.size()) == 0) {
      reply.retry_after = seconds_to_wait(&line[kRetryAfter.size()]);
    }
  }
  return reply;
}

// Other users can read a process's arguments, so the token goes to curl's input, from a file with no name. curl keeps
// it from the other hosts that a redirect leads to.
Reply run_curl(const std::string& url, const std::filesystem::path& file, const std::string& token) {
  const std::string header = token.empty() ? "" : "Authorization: Bearer " + token + "\n";
  const Descriptor input(memfd_create("headers", MFD_CLOEXEC));
  if (write(input.number(), header.data(), header.size()) != std::ssize(header)) {
    fail(ErrorKind::data, "cannot run curl: {}", std::strerror(errno));
  }
  // clang-format off
  return reply_in(run_program(
      {"curl", "--fail", "--no-location-trusted", "--location", "--globoff", "--proto", "=https,http,file",
       "--show-error", isatty(STDERR_FILENO) != 0 ? "--progress-bar" : "--silent", "--no-verbose",
       "--connect-timeout", "30", "--speed-time", "60", "--header", "@-", "--dump-header", "-",
       "--continue-at", "-", "--output", file, "--url", url},
      fmt::format("/proc/self/fd/{}", input.number())));
  // clang-format on
}

}  // namespace

// curl's own --retry would throw away what a stalled transfer has fetched.
void request(const Item& item, const std::filesystem::path& file, const Notice& tell) {
  const std::string token = token_for(item);
  Reply reply = run_curl(item.url, file, token);
  for (int retry = 0; retry < kRetries && reply.curl_status != 0; ++retry) {
    if (reply.http_status == kTooManyRequests || reply.http_status == kUnavailable) {
      const int64_t seconds = reply.retry_after.value_or(1 << retry);
      if (seconds > kLongestWait) {
        fail(ErrorKind::data, "the server of {} asks for a wait of {} s; try again then", item.url, seconds);
      }
      tell(fmt::format("the server is busy; trying again in {} s", seconds));
      std::this_thread::sleep_for(std::chrono::seconds(seconds));
    } else if (reply.curl_status == kCannotResume) {
      tell("the server cannot resume; starting again");
      std::filesystem::remove(file);
    } else {
      break;
    }
    reply = run_curl(item.url, file, token);
  }
  if (reply.curl_status == kRefused) {
    const bool is_denied = reply.http_status == kUnauthorized || reply.http_status == kForbidden;
    fail(ErrorKind::data, "the server refused {} with status {}; {}, or give --mirror", item.url, reply.http_status,
         item.is_on_hub && is_denied ? "set HF_TOKEN to a valid token" : "try again later");
  }
  if (reply.curl_status != 0) {
    fail(ErrorKind::data, "cannot fetch {} (curl's status is {}); run the command again to resume", item.url,
         reply.curl_status);
  }
}

}  // namespace holdfast::get
