#include "tools/sweep/sweep_file.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "data/readers/files.h"
#include "kernels/backend/host/files.h"
#include "kernels/base/format.h"
#include "tools/common/toml_file.h"

namespace holdfast::sweep {

const std::vector<std::string> kMetrics{"last_accuracy",
                                        "bwt",
                                        "forgetting",
                                        "average_forgetting",
                                        "forward_transfer",
                                        "average_incremental_accuracy",
                                        "last_task_accuracy",
                                        "parameters",
                                        "seconds"};

namespace {

using NodeKind = TomlNode::Kind;

constexpr size_t kMostBytes = 100'000;
constexpr const char* kFlagPlace = "the command line";
const std::vector<std::string> kKeys{"seeds", "metrics", "out", "published", "options", "grid", "tune", "slurm"};

const std::vector<TomlNode>& entries_of(const TomlNode& table) {
  if (table.kind != NodeKind::table) table.refuse("{} must be a [section] or a {{ table }}", table.key);
  return table.items;
}

const std::vector<TomlNode>& items_of(const TomlNode& list) {
  if (list.kind != NodeKind::list || list.items.empty())
    list.refuse("{} must be a [list] of one value or more", list.key);
  return list.items;
}

int64_t whole_number(const std::string& text, const std::string& place) {
  int64_t number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 0) {
    fail(ErrorKind::usage, "{}: a whole number of at least 0 belongs here, not '{}'", place, text);
  }
  return number;
}

std::vector<int64_t> read_seeds(const TomlNode& list) {
  std::vector<int64_t> seeds;
  std::set<int64_t> seen;
  for (const TomlNode& item : items_of(list)) {
    seeds.push_back(whole_number(item.text(), item.place));
    if (!seen.insert(seeds.back()).second) item.refuse("the seed {} is listed twice", seeds.back());
  }
  return seeds;
}

std::vector<std::string> read_metrics(const TomlNode& list) {
  std::vector<std::string> metrics;
  for (const TomlNode& item : items_of(list)) {
    std::string name = item.text();
    std::replace(name.begin(), name.end(), '-', '_');
    if (std::count(kMetrics.begin(), kMetrics.end(), name) == 0) {
      item.refuse("there is no metric {}; they are {}", name, fmt::join(kMetrics, ", "));
    }
    if (std::count(metrics.begin(), metrics.end(), name) == 0) metrics.push_back(name);
  }
  return metrics;
}

class Reader {
 public:
  enum class Section { options, grid, tune };

  explicit Reader(std::span<const std::string> option_names) : option_names_(option_names) {}

  // `key` names the option. It is `value` itself, or the list that holds it.
  Assignment assignment(const TomlNode& key, const TomlNode& value, Section section) const {
    const std::string& name = key.key;
    key.require_key_among(option_names_, "option");
    if (name == "seed") key.refuse("seeds are listed at the top of the file, as seeds = [0, 1, 2]");
    if (name == "out") key.refuse("out stands at the top of the file, above any [section]");
    if (name == "device" && section != Section::options) key.refuse("a sweep has one device; set it under [options]");
    // A trial with another holdout would train on the final runs' test images.
    const bool is_fixed = name == "method" || name == "validation" || name == "test-fraction" || name == "hold-back";
    if (is_fixed && section == Section::tune) key.refuse("{} cannot be tuned", name);
    return {name, value.text(), value.place};
  }

  Axis axis(const TomlNode& list, Section section) const {
    Axis axis{list.key, list.place};
    std::set<std::string> names;
    for (const TomlNode& item : items_of(list)) {
      axis.values.push_back(item.kind == NodeKind::table ? bundle(item, section)
                                                         : Axis::Value{.options = {assignment(list, item, section)}});
      const std::string& name = axis.values.back().name;
      if (!name.empty() && !names.insert(name).second) item.refuse("two values of {} are named {}", axis.name, name);
    }
    return axis;
  }

 private:
  Axis::Value bundle(const TomlNode& table, Section section) const {
    Axis::Value value;
    for (const TomlNode& entry : table.items) {
      if (entry.key == "name") {
        value.name = entry.text();
      } else if (entry.key == "tune" && section == Section::grid) {
        for (const TomlNode& list : entries_of(entry)) value.tuning.push_back(axis(list, Section::tune));
      } else {
        value.options.push_back(assignment(entry, entry, section));
      }
    }
    return value;
  }

  std::span<const std::string> option_names_;
};

void read_slurm_entry(const TomlNode& entry, SweepFile& file) {
  for (const char* ours : {"array", "chdir", "dependency", "no-requeue", "signal", "wrap"}) {
    if (entry.key == ours) entry.refuse("{} is for holdfast to set", ours);
  }
  if (entry.key == "at-once") {
    file.at_once = whole_number(entry.text(), entry.place);
  } else {
    file.slurm[entry.key] = entry.text();
  }
}

void read_tune_entry(const TomlNode& entry, const Reader& reader, SweepFile& file) {
  if (entry.key == "seeds") {
    file.trial_seeds = read_seeds(entry);
  } else if (entry.key == "validation") {
    file.validation = {entry.key, entry.text(), entry.place};
  } else {
    file.tuning.push_back(reader.axis(entry, Reader::Section::tune));
  }
}

void read_entry(const TomlNode& node, const Reader& reader, SweepFile& file) {
  using Section = Reader::Section;
  if (node.key == "seeds") {
    file.seeds = read_seeds(node);
  } else if (node.key == "metrics") {
    file.metrics = read_metrics(node);
  } else if (node.key == "out") {
    file.out = node.text();
  } else if (node.key == "published") {
    file.published = file.path.parent_path() / node.text();
  } else if (node.key == "options") {
    for (const TomlNode& entry : entries_of(node)) {
      file.options.push_back(reader.assignment(entry, entry, Section::options));
    }
  } else if (node.key == "grid") {
    for (const TomlNode& list : entries_of(node)) file.grid.push_back(reader.axis(list, Section::grid));
  } else if (node.key == "slurm") {
    for (const TomlNode& entry : entries_of(node)) read_slurm_entry(entry, file);
  } else {
    for (const TomlNode& entry : entries_of(node)) read_tune_entry(entry, reader, file);
  }
}

// To the values that the flag names, or else to the flag's own.
void narrow(Axis& axis, const Assignment& flag) {
  std::erase_if(axis.values, [&](const Axis::Value& value) {
    return value.name != flag.text && std::none_of(value.options.begin(), value.options.end(), [&](const auto& option) {
             return option.name == flag.name && option.text == flag.text;
           });
  });
  if (axis.values.empty()) axis.values.push_back({.options = {flag}});
}

void apply_flag(const Assignment& flag, SweepFile& file) {
  const auto axis =
      std::find_if(file.grid.begin(), file.grid.end(), [&](const Axis& a) { return a.name == flag.name; });
  if (flag.name == "out") {
    file.out = flag.text;
  } else if (flag.name == "seed") {
    file.seeds = {whole_number(flag.text, flag.place)};
  } else if (axis != file.grid.end()) {
    narrow(*axis, flag);
  } else {
    file.flags.push_back(flag);
  }
  file.is_narrowed |= axis != file.grid.end() || flag.name == "method";
}

}  // namespace

SweepFile SweepFile::read(const std::filesystem::path& path, const Settings& flags,
                          std::span<const std::string> option_names) {
  if (size_of_file(path) > kMostBytes) {
    fail(ErrorKind::usage, "{} is not a sweep file, which has at most {}", path.string(), format_bytes(kMostBytes));
  }
  SweepFile file{.path = path, .out = "runs" / path.stem(), .text = read_file(path)};
  const Reader reader(option_names);
  for (const TomlNode& node : parse_toml(file.text, path).items) {
    if (node.key != "out" && std::count(option_names.begin(), option_names.end(), node.key) > 0 && node.key != "seed") {
      node.refuse("{} belongs under [options], or with a list of values under [grid]", node.key);
    }
    node.require_key_among(kKeys, "key");
    read_entry(node, reader, file);
  }
  if (file.trial_seeds.empty()) file.trial_seeds = {file.seeds[0]};
  for (const auto& [name, text] : flags) apply_flag({name, text, kFlagPlace}, file);
  if (file.out.empty()) fail(ErrorKind::usage, "out is empty; name a folder, or leave it out");
  return file;
}

}  // namespace holdfast::sweep
