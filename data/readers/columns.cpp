#include "data/readers/columns.h"

#include <algorithm>

#include "kernels/base/error.h"

namespace holdfast {
namespace {

// A column's own name comes first. Each of the others counts only where those before it are absent.
const std::array<std::vector<std::string_view>, 4> kColumnNames = {{
    {"path", "filepath", "imagepath", "file", "filename", "image", "imagefile", "imagefilename", "imagename", "img",
     "imgpath", "imgname", "fname", "imageurl", "imageid", "imgid", "id", "idcode", "url"},
    {"label", "class", "classname", "category", "choice"},
    {"domain"},
    {"split", "subset", "set"},
}};

// A class may be called this too.
constexpr std::string_view kRarerLabelNames[] = {"labels",  "labelname", "classes", "choices", "target",
                                                 "species", "breed",     "classid", "labelid", "categoryid"};

// "File name", "file_name" and "# filename" are the same heading.
std::string heading_key(std::string_view heading) {
  std::string key = lowercase(heading);
  std::erase_if(key, [](char letter) { return std::string_view(" _-#").find(letter) != std::string_view::npos; });
  return key;
}

std::string_view cell_of(const TableRow& row, size_t position) {
  return position < row.size() ? row[position] : std::string_view();
}

// 1 or 0, however it is spelt.
std::optional<bool> parse_flag(std::string_view cell) {
  const std::string word = lowercase(cell);
  if (word == "true" || parse_integer(word) == 1) return true;
  if (word == "false" || word.empty() || parse_integer(word) == 0) return false;
  return std::nullopt;
}

}  // namespace

Columns::Columns(TableRow headings) : headings_(std::move(headings)), keys_(headings_.size()) {
  std::ranges::transform(headings_, keys_.begin(), heading_key);
  for (int column = 0; column < kColumns; ++column) positions_[column] = position_of(kColumnNames[column]);
}

int Columns::position_of(std::span<const std::string_view> names) const {
  const auto name =
      std::ranges::find_first_of(names, keys_, [](std::string_view a, std::string_view b) { return a == b; });
  return name == names.end() ? kAbsent : static_cast<int>(std::find(keys_.begin(), keys_.end(), *name) - keys_.begin());
}

std::vector<int> Columns::unused() const {
  std::vector<bool> is_used(headings_.size());
  for (const int position : one_hot_) is_used[position] = true;
  std::vector<int> positions;
  for (int i = 0; i < std::ssize(headings_); ++i) {
    if (!is_used[i] && !headings_[i].empty() && std::ranges::count(positions_, i) == 0) positions.push_back(i);
  }
  return positions;
}

void Columns::infer_label(std::span<const TableRow> first_rows) {
  const std::vector<int> others = unused();
  std::vector<int> flags = others;
  std::erase_if(flags, [&](int position) {
    const auto is_flag = [&](const TableRow& row) { return parse_flag(cell_of(row, position)).has_value(); };
    return 4 * std::ranges::count_if(first_rows, is_flag) <= 3 * std::ssize(first_rows);
  });
  const auto marks_one = [&](const TableRow& row) {
    return std::ranges::count_if(flags, [&](int position) { return parse_flag(cell_of(row, position)) == true; }) == 1;
  };
  const int named = position_of(kRarerLabelNames);
  if (flags.size() > 1 &&
      (named == kAbsent ? std::ranges::any_of(first_rows, marks_one)
                        : std::ranges::count(flags, named) > 0 && std::ranges::all_of(first_rows, marks_one))) {
    one_hot_ = std::move(flags);
  } else if (named != kAbsent) {
    positions_[kLabel] = named;
  } else if (others.size() == 1) {
    std::set<std::string_view> values;  // labels repeat, and captions do not
    for (const TableRow& row : first_rows) values.insert(cell_of(row, others[0]));
    if (5 * values.size() <= 4 * first_rows.size() && !values.empty()) positions_[kLabel] = others[0];
  }
  label_is_inferred_ = has(kLabel);
}

void Columns::report(const std::string& place, const ListName& list, Findings& findings) const {
  std::vector<int> used = one_hot_;
  std::ranges::copy_if(positions_, std::back_inserter(used), [](int position) { return position != kAbsent; });
  const TableRow& names = one_hot_.empty() ? keys_ : headings_;
  const std::multiset<std::string_view> all(names.begin(), names.end());
  for (const int position : used) {
    if (all.count(names[position]) > 1)
      fail(ErrorKind::data, "{}: two columns are called {}; rename one", place, names[position]);
  }

  if (label_is_inferred_)
    findings.notice("{}: no column is called label, so {} is used", place, headings_[positions_[kLabel]]);
  std::vector<std::string> others;
  for (const int position : unused()) others.push_back(headings_[position]);
  for (const Column column : {kDomain, kSplit}) {
    const bool is_known = has(column) || (column == kDomain ? !list.domain.empty() : list.split != Split::none);
    if (is_known || others.empty()) continue;
    findings.notice("{}: no column is called {}; not used: {}", place, kColumnNames[column][0], some_of(others));
  }
}

std::string Columns::add_row(const TableRow& row, const ListName& list, int line, ListedImages& images) const {
  std::array<std::string_view, kColumns> cells{"", "", list.domain, ""};
  for (const Column column : {kPath, kLabel, kDomain, kSplit}) {
    if (!has(column)) continue;
    cells[column] = cell_of(row, positions_[column]);
    if (cells[column].empty()) return fmt::format("the row has no {}", kColumnNames[column][0]);
    if (cells[column].find('\n') != std::string_view::npos) {
      return fmt::format("the {} runs over several lines; look for a stray quote", kColumnNames[column][0]);
    }
    if (cells[column].starts_with("{\"") || cells[column].starts_with("[{") || cells[column].starts_with("[...]")) {
      return fmt::format("the {} is a list or a record, and not one value", kColumnNames[column][0]);
    }
  }
  for (const int position : one_hot_) {
    if (position >= std::ssize(row)) break;
    const std::string& name = headings_[position];
    const std::optional<bool> flag = parse_flag(cell_of(row, position));
    if (!flag) return fmt::format("the column {} has '{}', and not 0 or 1", name, cell_of(row, position));
    if (!*flag) continue;
    if (!cells[kLabel].empty())
      return fmt::format("the row marks {} and {}, but an image has one class", cells[kLabel], name);
    cells[kLabel] = name;
  }
  if (cells[kLabel].empty()) return "the row marks no class";
  const std::optional<Split> split = has(kSplit) ? parse_split(cells[kSplit]) : list.split;
  if (!split) return fmt::format("the split '{}' is not train, val or test", cells[kSplit]);
  images.add({cells[kPath], cells[kLabel], cells[kDomain], *split, line});
  return {};
}

}  // namespace holdfast
