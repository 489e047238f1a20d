// The methods that --method can name. It is a plain table: a program can append its own and pass that on.
#pragma once

#include "methods/core/method.h"

namespace holdfast {

struct MethodEntry {
  std::vector<std::string> names;  // its own first, then other spellings
  std::string summary;
  MethodRecipe (*recipe)();
};

using Registry = std::vector<MethodEntry>;

Registry builtin_methods();

}  // namespace holdfast
