// DOMAIN_train.txt and DOMAIN_test.txt, with a `path label` line per image.
#include <algorithm>
#include <set>

#include "data/readers/files.h"
#include "data/readers/listed.h"

namespace holdfast {
namespace {

std::string_view unquoted(std::string_view text) {
  return text.size() > 1 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2) : text;
}

// Where each number goes with one folder name, that names the class.
void name_classes_after_folders(Listing& listing, Findings& findings) {
  std::map<int32_t, const Sample*> by_label;
  std::map<std::string_view, const Sample*> by_folder;
  std::map<std::pair<int32_t, std::string_view>, int32_t> within_list;
  std::pair<const Sample*, const Sample*> clash{};
  bool one_folder_each = true;
  for (const Sample& sample : listing.samples) {
    const std::string_view folder = folder_of(sample.file);
    if (within_list.emplace(std::pair(sample.list, folder), sample.label).first->second != sample.label) return;
    const Sample* same_folder = by_folder.emplace(folder, &sample).first->second;
    if (same_folder->label != sample.label && clash.first == nullptr) clash = {&sample, same_folder};
    one_folder_each &= folder_of(by_label.emplace(sample.label, &sample).first->second->file) == folder;
  }
  if (const auto [later, earlier] = clash; later != nullptr) {
    findings.notice("{}'{}' has the label {} here, but {} in {}", listing.origin(*later), folder_of(later->file),
                    later->label, earlier->label, listing.lists[earlier->list]);
  } else if (one_folder_each && by_label.size() > 1) {
    std::vector<std::string> names = listing.classes.names();
    for (const auto& [label, sample] : by_label) names[label] = folder_of(sample->file);
    const auto is_text = [](const std::string& name) { return valid_utf8_length(name) == name.size(); };
    if (std::set(names.begin(), names.end()).size() == names.size() &&
        std::all_of(names.begin(), names.end(), is_text)) {
      listing.classes.assign(std::move(names));
    }
  }
}

}  // namespace

void read_list(const std::string& name, const ListName& list, ListedImages& images, const LayoutContext& context) {
  if (!context.request.reads(list.split)) return images.leave_unread(list.domain);
  const std::string text = read_limited_file(context.folder / name);
  LineReader lines = images.open(name, text);
  Findings& findings = context.findings;
  std::vector<ListedImage> entries;
  size_t numbered = 0;
  for (std::string_view line; lines.next(line);) {
    line = trimmed(line);
    if (line.empty() || line == "#" || line.starts_with("# ")) continue;
    const size_t gap = line.find_last_of(" \t");
    if (gap == std::string_view::npos) {
      findings.error("{}: '{}' is not a path, a space and a label", lines.place(), line);
      continue;
    }
    entries.push_back(
        {unquoted(trimmed(line.substr(0, gap))), trimmed(line.substr(gap)), list.domain, list.split, lines.number()});
    numbered += parse_integer(entries.back().label).has_value();
  }
  if (entries.empty()) findings.notice("{} lists no images", lines.name());
  for (const ListedImage& entry : entries) {
    // Among numbers, a word is a heading or the end of a path with spaces.
    if (2 * numbered >= entries.size() && !parse_integer(entry.label)) {
      findings.error("{}:{}: the line ends in '{}', but the others in a class's number", lines.name(), entry.line,
                     entry.label);
    } else {
      images.add(entry);
    }
  }
}

std::string_view folder_of(std::string_view file) {
  file = file.substr(0, file.rfind('/'));
  return file.substr(file.rfind('/') + 1);
}

std::optional<ListName> parse_list_name(std::string_view name) {
  if (!lowercase(name).ends_with(".txt")) return std::nullopt;
  name.remove_suffix(4);
  const size_t word = name.rfind('_') + 1;  // 0 if there is no domain
  const auto split = parse_split(name.substr(word));
  if (!split) return std::nullopt;
  return ListName{std::string(name.substr(0, word == 0 ? 0 : word - 1)), *split};
}

std::optional<Listing> list_lists(const LayoutContext& context) {
  ListedImages images(context, "lists of paths and labels");
  std::vector<std::string> other_texts;
  bool found = false;
  for (const std::string& name : context.names) {
    const auto list = parse_list_name(name);
    if (!list && lowercase(name).ends_with(".txt")) other_texts.push_back(name);
    found |= list.has_value();
    if (list) read_list(name, *list, images, context);
  }
  if (!found) return std::nullopt;
  if (!other_texts.empty()) {
    context.findings.notice("not named like DOMAIN_train.txt or DOMAIN_test.txt, and ignored: {}",
                            some_of(other_texts));
  }
  Listing listing = images.finish();
  if (listing.numbered) name_classes_after_folders(listing, context.findings);
  return listing;
}

}  // namespace holdfast
