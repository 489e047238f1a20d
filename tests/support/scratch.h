// What tests of files and errors share.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "engine/io/scratch_folder.h"

namespace holdfast::testing {

// The folder tests/, or the copy of it that $HOLDFAST_TESTS_DIR names on another machine.
inline std::filesystem::path tests_folder() {
  const char* moved = std::getenv("HOLDFAST_TESTS_DIR");
  return moved != nullptr ? moved : HOLDFAST_TESTS_DIR;
}

// The message of the Error that `action` throws.
template <class Action>
std::string error_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace holdfast::testing

#define CHECK_ERROR(statement, part)                                             \
  do {                                                                           \
    const std::string message = holdfast::testing::error_of([&] { statement; }); \
    CHECK_MESSAGE(message.find(part) != std::string::npos, message);             \
  } while (false)
