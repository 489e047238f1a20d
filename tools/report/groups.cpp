#include "tools/report/groups.h"

#include <set>

#include "kernels/base/format.h"
#include "methods/trainer/train_options.h"

namespace holdfast::report {
namespace {

constexpr const char* kBufferSize = "buffer-size";

std::string value_of(const Settings& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? "" : found->second;
}

std::string normalized(const std::filesystem::path& path) { return (path / "").lexically_normal().parent_path(); }

std::string last_names(const std::string& path, int count) {
  size_t slash = path.size();
  while (count-- > 0 && slash != 0 && slash != std::string::npos) slash = path.rfind('/', slash - 1);
  return slash < path.size() ? path.substr(slash + 1) : path;
}

// Cuts each to as few names as keep it apart from the others.
void shorten(std::vector<std::string*> paths) {
  for (int count = 1; !paths.empty(); ++count) {
    std::map<std::string, std::set<std::string>> by_ending;
    for (const std::string* path : paths) by_ending[last_names(*path, count)].insert(*path);
    std::vector<std::string*> alike;
    for (std::string* path : paths) {
      std::string ending = last_names(*path, count);
      if (by_ending[ending].size() > 1 && ending != last_names(*path, count + 1)) {
        alike.push_back(path);
      } else {
        *path = std::move(ending);
      }
    }
    paths = std::move(alike);
  }
}

void shorten_paths(std::span<Group> groups) {
  std::map<std::string, std::vector<std::string*>> paths;
  for (Group& group : groups) {
    for (const RunRecord* run : group.runs) group.folders.push_back(normalized(std::filesystem::absolute(run->folder)));
    for (std::string& folder : group.folders) paths["out"].push_back(&folder);
    for (const auto& [name, path] : options_where(group.options, &OptionScope::is_path)) {
      paths[name].push_back(&group.options[name]);
    }
  }
  for (auto& [name, of_one_kind] : paths) shorten(std::move(of_one_kind));
}

Settings options_that_matter(const Results& results) {
  Settings options =
      options_where(results.settings(), [](const OptionScope& scope) { return scope.affects == Affects::results; });
  for (const char* told_apart_otherwise : {"seed", "method"}) options.erase(told_apart_otherwise);
  // So that runs from before a switch existed equal those that left it off.
  std::erase_if(options, [](const auto& option) { return option.second == "off"; });
  for (const auto& [name, path] : options_where(options, &OptionScope::is_path)) options[name] = normalized(path);
  return options;
}

bool is_another_seed(const Group& group, const RunRecord& run, const Settings& options) {
  const Results &ours = group.results(), &theirs = run.results;
  if (group.options != options || ours.method != theirs.method || ours.domains != theirs.domains ||
      ours.tasks != theirs.tasks || ours.classes != theirs.classes || !ours.is_finished() || !theirs.is_finished()) {
    return false;
  }
  const std::string seed = value_of(theirs.settings(), "seed");
  return std::none_of(group.runs.begin(), group.runs.end(),
                      [&](const RunRecord* other) { return value_of(other->results.settings(), "seed") == seed; });
}

// "der, alpha 0.3": the method, and the group's value of each option in which two of that method's groups differ.
std::string label_among(const Group& group, std::span<const Group> groups, bool at_equal_buffer_size) {
  std::set<std::string> differing;
  std::map<std::string, const Settings*> first_by_size;
  for (const Group& other : groups) {
    if (other.results().method != group.results().method) continue;
    const std::string size = at_equal_buffer_size ? value_of(other.options, kBufferSize) : "";
    const Settings& first = *first_by_size.try_emplace(size, &other.options).first->second;
    Settings unshared;
    std::set_symmetric_difference(first.begin(), first.end(), other.options.begin(), other.options.end(),
                                  std::inserter(unshared, unshared.end()));
    for (const auto& [name, value] : unshared) differing.insert(name);
  }
  // The buffer size comes first: other defaults follow from it, and a chart may cut a label short.
  std::vector<std::string> names(differing.begin(), differing.end());
  std::stable_partition(names.begin(), names.end(), [](const std::string& name) { return name == kBufferSize; });
  std::string label = group.results().method;
  for (const std::string& name : names) {
    if (group.options.contains(name)) label += fmt::format(", {} {}", name, group.options.at(name));
  }
  return label;
}

}  // namespace

std::vector<Group> group_runs(std::span<const RunRecord> runs) {
  std::vector<Group> groups;
  for (const RunRecord& run : runs) {
    Settings options = options_that_matter(run.results);
    const auto same = std::find_if(groups.begin(), groups.end(),
                                   [&](const Group& group) { return is_another_seed(group, run, options); });
    (same != groups.end() ? *same : groups.emplace_back(Group{.options = std::move(options)})).runs.push_back(&run);
  }

  shorten_paths(groups);
  std::multiset<std::string> labels;
  for (Group& group : groups) {
    group.label = label_among(group, groups, /*at_equal_buffer_size=*/false);
    group.buffer_series = label_among(group, groups, /*at_equal_buffer_size=*/true);
    if (!group.results().is_finished()) group.label += ", unfinished";
    labels.insert(group.label);
  }
  for (Group& group : groups) {
    if (labels.count(group.label) > 1) group.label += fmt::format(" ({})", group.folders[0]);
  }
  return groups;
}

}  // namespace holdfast::report
