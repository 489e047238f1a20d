// A library that is loaded only when a file needs it, since it brings dozens of others that would slow every start.
#pragma once

#include <dlfcn.h>

#include <string_view>

#include "kernels/base/error.h"

namespace holdfast {

// Never closed.
inline void* load_library(const char* name, std::string_view package) {
  void* library = dlopen(name, RTLD_LAZY);
  if (library == nullptr) fail(ErrorKind::data, "reading it needs a library; install {}: {}", package, dlerror());
  return library;
}

// `function`, with the type that its header declares.
#define HF_FUNCTION_IN(library, function) reinterpret_cast<decltype(&::function)>(dlsym(library, #function))

}  // namespace holdfast
