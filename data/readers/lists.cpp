// DOMAIN_train.txt and DOMAIN_test.txt, or DOMAIN.txt, with a `path label` line per image.
#include <algorithm>

#include "data/readers/files.h"
#include "data/readers/folder_tree.h"
#include "data/readers/listed.h"
#include "data/readers/splits.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

std::string_view unquoted(std::string_view text) {
  return text.size() > 1 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2) : text;
}

// The label is the last word. But where tabs set several fields after an image, such as its box, it is the first of
// those.
std::optional<ListedImage> parse_line(std::string_view line) {
  size_t gap = line.find_last_of(" \t");
  if (gap == std::string_view::npos) return std::nullopt;
  if (const size_t tab = line.find('\t'); tab < gap && has_image_extension(unquoted(trimmed(line.substr(0, tab))))) {
    gap = tab;
  }
  const std::string_view after = trimmed(line.substr(gap));
  return ListedImage{.path = unquoted(trimmed(line.substr(0, gap))),
                     .label = unquoted(trimmed(after.substr(0, after.find('\t'))))};
}

std::string_view stem_of(std::string_view name) { return name.substr(0, name.size() - 4); }
bool is_text_file(std::string_view name) { return lowercase(name).ends_with(".txt"); }

// DOMAIN_train.txt and the like, which are lists whatever they hold.
std::optional<ListName> parse_standard_name(std::string_view name) {
  if (!is_text_file(name)) return std::nullopt;
  const std::string_view stem = stem_of(name);
  const size_t word = stem.rfind('_') + 1;  // 0 if there is no domain
  const std::optional<SplitName> found = find_split(stem.substr(word));
  if (!found || !found->is_plain) return std::nullopt;
  return ListName{std::string(stem.substr(0, word == 0 ? 0 : word - 1)), found->split};
}

// Any other list goes by what it holds: amazon.txt, amazon_list.txt, day-eval.txt.
std::optional<ListName> parse_name(const fs::path& folder, const std::string& name) {
  if (auto standard = parse_standard_name(name)) return standard;
  if (!is_text_file(name) || first_listed_path(folder / name).empty()) return std::nullopt;
  std::string_view stem = stem_of(name);
  if (const auto found = find_split(stem)) return ListName{found->rest, found->split};
  if (lowercase(stem).ends_with("_list")) stem.remove_suffix(5);
  return ListName{std::string(stem), Split::none};
}

using Lists = std::vector<std::pair<std::string, ListName>>;

Lists lists_among(const fs::path& folder, const std::vector<std::string>& names) {
  Lists lists;
  for (const std::string& name : names) {
    if (auto list = parse_name(folder, name)) lists.emplace_back(name, std::move(*list));
  }
  return lists;
}

// Whether a folder of this name is on the way to the list's first image.
bool leads_through(const fs::path& file, std::string_view folder) {
  std::string path = '/' + folded(first_listed_path(file));
  std::ranges::replace(path, '\\', '/');
  return !folder.empty() && path.find('/' + folded(folder) + '/') != std::string::npos;
}

// As amazon.txt is, and all.txt is not.
bool is_named_after_folder(const fs::path& file, const ListName& list) { return leads_through(file, list.domain); }

// Lists that leave out a folder of images, or most of the images, are someone's notes, and the folders are the data.
bool cover_the_images(const Lists& lists, const fs::path& folder) {
  Findings unsaid([](const std::string&) {});
  const Folder root = FolderScan(folder, unsaid).root;
  int64_t lines = 0;
  for (const auto& [name, list] : lists) {
    const MappedFile file(folder / name);
    lines += 1 + std::max(std::ranges::count(file.bytes(), '\n'), std::ranges::count(file.bytes(), '\r'));
  }
  const auto is_reached = [&](const Folder& inner) {
    return std::ranges::any_of(lists, [&](const auto& list) { return leads_through(folder / list.first, inner.name); });
  };
  return 2 * lines > root.total && (root.folders.size() < 2 || std::ranges::all_of(root.folders, is_reached));
}

// Beside lists with standard names, another counts if it is a split that they lack, or a further domain.
void drop_surplus(Lists& lists, const fs::path& folder) {
  std::set<std::string> domains;
  std::set<std::pair<std::string, Split>> splits;
  for (const auto& [name, list] : lists) {
    if (parse_standard_name(name)) splits.emplace(folded(list.domain), list.split);
    if (list.split != Split::none) domains.insert(folded(list.domain));
  }
  const auto is_standard_domain = [&](const std::string& domain) {
    const auto next = splits.lower_bound({domain, Split::train});
    return next != splits.end() && next->first == domain;
  };
  std::erase_if(lists, [&](const auto& entry) {
    const auto& [name, list] = entry;
    const std::string domain = folded(list.domain);
    if (parse_standard_name(name) || domains.empty()) return false;
    if (list.split == Split::none) return domains.contains(domain) || !is_named_after_folder(folder / name, list);
    if (is_standard_domain(domain)) return splits.contains({domain, list.split});
    return !splits.empty() && !is_named_after_folder(folder / name, list);
  });
}

Listing read_lists(const Lists& lists, const LayoutContext& context) {
  std::set<std::string> ignored;
  std::ranges::copy_if(context.names, std::inserter(ignored, ignored.end()), is_text_file);
  ListedImages images(context, "lists of paths and labels");
  for (const auto& [name, list] : lists) {
    read_list(name, list, images, context);
    ignored.erase(name);
  }
  if (!ignored.empty()) {
    context.findings.notice("not taken for a domain's list, and ignored: {}",
                            some_of(std::vector(ignored.begin(), ignored.end())));
  }
  return images.finish(ClassNames::folders);
}

}  // namespace

std::string first_listed_path(const fs::path& file) try {
  constexpr size_t kOpeningBytes = 4096;
  std::string opening(MappedFile(file).bytes().substr(0, kOpeningBytes));
  std::erase(opening, '\0');  // a list in UTF-16 is a list, and reading it will say what is wrong
  for (size_t start = 0, end = 0; start < opening.size(); start = end + 1) {
    end = std::min(opening.find_first_of("\r\n", start), opening.size());
    const std::optional<ListedImage> entry = parse_line(trimmed(std::string_view(opening).substr(start, end - start)));
    if (entry && has_image_extension(entry->path))
      return std::string(entry->path.substr(entry->path.starts_with("\uFEFF") ? 3 : 0));
  }
  return {};
} catch (const Error&) {
  return {};
}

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
    if (const std::optional<ListedImage> entry = parse_line(line)) {
      entries.push_back({entry->path, entry->label, list.domain, list.split, lines.number()});
      numbered += parse_integer(entry->label).has_value();
    } else {
      findings.error("{}: '{}' is not a path, a space and a label", lines.place(), line);
    }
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

std::optional<Listing> list_lists(const LayoutContext& context) {
  if (std::ranges::none_of(context.names,
                           [](const std::string& name) { return parse_standard_name(name).has_value(); })) {
    return std::nullopt;
  }
  Lists lists = lists_among(context.folder, context.names);
  drop_surplus(lists, context.folder);
  return read_lists(lists, context);
}

std::optional<Listing> list_other_lists(const LayoutContext& context) {
  Lists lists = lists_among(context.folder, context.names);
  if (lists.empty()) return std::nullopt;
  drop_surplus(lists, context.folder);
  const auto is_of_folder = [&](const auto& entry) {
    return is_named_after_folder(context.folder / entry.first, entry.second);
  };
  if (std::ranges::any_of(lists, is_of_folder)) std::erase_if(lists, std::not_fn(is_of_folder));
  if (context.request.image_root.empty() && !cover_the_images(lists, context.folder)) {
    context.findings.notice(
        "{} is not used, since it leaves out many of the images; if it is the list, give it as --data", lists[0].first);
    return std::nullopt;
  }
  return read_lists(lists, context);
}

std::optional<Listing> list_with_its_splits(const LayoutContext& context, const std::string& name) {
  const std::optional<ListName> given = parse_name(context.folder, name);
  if (!given || (!parse_standard_name(name) && why_not_a_manifest(context.folder / name).empty())) return std::nullopt;
  Lists lists{{name, *given}};
  if (given->split != Split::none) {
    lists = lists_among(context.folder, names_in(context.folder));
    std::erase_if(lists, [&](const auto& other) { return other.second.domain != given->domain; });
    drop_surplus(lists, context.folder);
  }
  return read_lists(lists, context);
}

}  // namespace holdfast
