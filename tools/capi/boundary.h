// What every function of the C API does at its door: check the arguments, and turn exceptions into a status.
#pragma once

#include <holdfast/holdfast.h>

#include <memory>
#include <vector>

#include "engine/core/options.h"
#include "kernels/base/error.h"

namespace holdfast::capi {

struct Cancelled {};

// Of the exception that is being handled. Its message becomes holdfast_last_error().
holdfast_status status_of_exception() noexcept;

template <class Body>
holdfast_status guarded(const Body& body) noexcept {
  try {
    body();
    return HOLDFAST_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <class Pointee>
Pointee* required(Pointee* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorKind::usage, "{} is null", name);
  return pointer;
}

// Sets *handle to a new Handle of what `make` returns, or to null if that fails.
template <class Handle, class Make>
holdfast_status create(Handle** handle, const Make& make) {
  return guarded([&] {
    *required(handle, "the place for the new handle") = nullptr;
    *handle = new Handle{make()};
  });
}

Settings settings_of(holdfast_options options);

// They point into `texts`.
std::vector<const char*> c_strings(const std::vector<std::string>& texts);

}  // namespace holdfast::capi
