#include "data/datasets/search.h"

#include <deque>

#include "data/readers/folder_tree.h"

namespace holdfast {

namespace fs = std::filesystem;

std::optional<fs::path> find_entry(const fs::path& folder, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::error_code absent; fs::exists(folder / name, absent)) return folder / name;
  }
  return std::nullopt;
}

std::optional<fs::path> find_folder(const fs::path& top, const std::vector<std::string>& names) {
  constexpr int kDeepest = 2;
  for (std::deque<std::pair<fs::path, int>> queue{{top, 0}}; !queue.empty(); queue.pop_front()) {
    const auto [folder, depth] = queue.front();
    if (find_entry(folder, names)) return folder;
    if (depth == kDeepest) continue;
    for (const std::string& name : names_in(folder)) {
      // A split's folder is a part of a set, never the whole.
      if (std::error_code absent; !parse_split(name) && fs::is_directory(folder / name, absent)) {
        queue.emplace_back(folder / name, depth + 1);
      }
    }
  }
  return std::nullopt;
}

std::string domain_key(std::string_view name) {
  std::string key = folded(name);
  std::erase_if(key, [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
  for (const std::string_view spelling : {"synth", "syndigits", "synthdigits", "syntheticdigits", "synnumbers"}) {
    if (key == spelling) return "syn";
  }
  return key;
}

std::optional<std::string> find_domain(const std::vector<std::string>& names, std::string_view name) {
  const std::string key = domain_key(name);
  for (const std::string& candidate : names) {
    if (domain_key(candidate) == key) return candidate;
  }
  return std::nullopt;
}

}  // namespace holdfast
