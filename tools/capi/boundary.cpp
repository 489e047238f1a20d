#include "tools/capi/boundary.h"

#include <cstdio>
#include <system_error>

namespace holdfast::capi {
namespace {

thread_local char last_error[4096];  // not a string: it must also hold "out of memory"

holdfast_status report(holdfast_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

holdfast_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::usage:
      return HOLDFAST_BAD_ARGUMENT;
    case ErrorKind::data:
      return HOLDFAST_BAD_DATA;
    case ErrorKind::device:
      return HOLDFAST_DEVICE_ERROR;
    case ErrorKind::memory:
      return HOLDFAST_OUT_OF_MEMORY;
    case ErrorKind::diverged:
      return HOLDFAST_DIVERGED;
    case ErrorKind::internal:
      break;
  }
  return HOLDFAST_INTERNAL_ERROR;
}

}  // namespace

holdfast_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Cancelled&) {
    return report(HOLDFAST_CANCELLED, "cancelled by the progress callback");
  } catch (const Error& error) {
    return report(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return report(HOLDFAST_OUT_OF_MEMORY, "out of memory");
  } catch (const std::system_error& error) {  // as std::filesystem throws
    return report(HOLDFAST_BAD_DATA, error.what());
  } catch (const std::exception& error) {
    return report(HOLDFAST_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(HOLDFAST_INTERNAL_ERROR, "a callback threw an exception");
  }
}

Settings settings_of(holdfast_options options) {
  Settings settings;
  for (; options != nullptr && options[0] != nullptr; options += 2) {
    if (options[1] == nullptr) fail(ErrorKind::usage, "the option {} has no value after it", options[0]);
    if (options[0][0] == '-') fail(ErrorKind::usage, "write the option {} with no dashes before it", options[0]);
    settings[options[0]] = options[1];
  }
  return settings;
}

std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace holdfast::capi

const char* holdfast_version() { return HOLDFAST_VERSION; }

const char* holdfast_last_error() { return holdfast::capi::last_error; }
