#include "tools/cli/command.h"

#include "kernels/base/format.h"
#include "methods/trainer/config.h"

namespace holdfast::cli {

std::vector<Flag> flags_of(const OptionList& list, const std::string& group) {
  std::vector<Flag> flags;
  for (const Option& option : list.options()) {
    const std::string with_default = fmt::format("{} [{}]", option.help, option.default_text());
    flags.push_back(option.is_switch ? Flag{option.name, "", option.help, group, option.scope.changes}
                                     : Flag{option.name, option.kind, with_default, group, option.scope.changes});
  }
  return flags;
}

std::vector<Flag> learner_flags(const std::function<void(OptionList&)>& declare_own) {
  struct Use {
    std::string default_text;
    std::vector<std::string> methods;
  };
  std::vector<Flag> of_methods;
  std::map<std::string, std::vector<Use>> uses;
  for (const MethodEntry& entry : methods()) {
    OptionList list;
    const MethodRecipe defaults = entry.recipe();
    defaults.declare(list);
    const LearnerConfig resolved(Settings{{"method", entry.names[0]}});
    for (const Option& declared : list.options()) {
      const Option& option = resolved.options.at(declared.name);
      std::vector<Use>& known = uses[option.name];
      if (known.empty()) {
        of_methods.push_back({option.name, option.kind, option.help, "Options of the methods", option.scope.changes});
      }
      std::string& help = std::find_if(of_methods.begin(), of_methods.end(), [&](const Flag& flag) {
                            return flag.name == option.name;
                          })->help;
      if (help.find(option.help) == std::string::npos) help += ", or " + option.help;
      auto same = std::find_if(known.begin(), known.end(),
                               [&](const Use& use) { return use.default_text == option.default_text(); });
      if (same == known.end()) same = known.insert(same, {option.default_text()});
      same->methods.push_back(entry.names[0]);
    }
  }

  const LearnerConfig config({}, declare_own);
  std::vector<Flag> flags = flags_of(config.options);
  std::erase_if(flags, [&](const Flag& flag) { return uses.contains(flag.name); });
  for (Flag& flag : of_methods) {
    for (const Use& use : uses[flag.name]) {
      const bool all = use.methods.size() == methods().size();
      flag.help += fmt::format(" [{}{}{}]", all ? "" : fmt::format("{}", fmt::join(use.methods, ", ")), all ? "" : ": ",
                               use.default_text);
    }
    flags.push_back(flag);
  }
  return flags;
}

}  // namespace holdfast::cli
