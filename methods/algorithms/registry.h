// The methods that --method can name.
#pragma once

#include "methods/core/method.h"

namespace holdfast {

struct MethodEntry {
  std::vector<std::string> names;  // its own first, then other spellings
  std::string summary;
  MethodRecipe (*recipe)();
};

const std::vector<MethodEntry>& methods();
// For a program that brings its own. Call it at the start of main().
void register_method(MethodEntry entry);
// By any of its names; null if there is none.
const MethodEntry* find_method(std::string_view name);

}  // namespace holdfast
