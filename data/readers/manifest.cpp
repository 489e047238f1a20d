// A table with a row per image: CSV as spreadsheets and scripts save it, or JSON Lines.
#include <nlohmann/json.hpp>

#include <algorithm>

#include "data/limits.h"
#include "data/readers/columns.h"
#include "data/readers/csv.h"
#include "data/readers/files.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

using Json = nlohmann::json;

// In the place of a delimiter.
constexpr char kJsonLines = '{';

// A list of one value stands for that value.
std::string text_of(const Json& given) {
  const Json& value = given.is_array() && given.size() == 1 ? given[0] : given;
  if (value.is_string()) return std::string(trimmed(value.get_ref<const std::string&>()));
  return value.is_null() ? "" : value.is_structured() ? "[...]" : value.dump();
}

// The headings that `line` would give.
TableRow headings_in(std::string_view line, char delimiter) {
  if (delimiter != kJsonLines) {
    CsvRecord record(delimiter);
    record.read(line);
    return record.fields();
  }
  TableRow keys;
  const Json object = Json::parse(trimmed(line), nullptr, /*allow_exceptions=*/false);
  for (auto entry = object.begin(); object.is_object() && entry != object.end(); ++entry) keys.push_back(entry.key());
  return keys;
}

// The rows below a header, without those that are blank, are comments or repeat it.
class Rows {
 public:
  Rows(LineReader lines, char delimiter, TableRow headings)
      : lines_(std::move(lines)), delimiter_(delimiter), headings_(std::move(headings)), record_(delimiter) {}

  bool next() {
    for (std::string_view line; lines_.next(line);) {
      line_ = lines_.number();
      fault_.clear();
      if (delimiter_ == kJsonLines ? read_object(line) : read_record(line)) return true;
    }
    return false;
  }

  const TableRow& fields() const { return delimiter_ == kJsonLines ? values_ : record_.fields(); }
  const std::string& fault() const { return fault_; }  // empty if the row has fields
  int line() const { return line_; }

 private:
  bool read_object(std::string_view line) {
    if (trimmed(line).empty()) return false;
    const Json object = Json::parse(trimmed(line), nullptr, /*allow_exceptions=*/false);
    if (!object.is_object()) fault_ = "the line is not a JSON object";
    values_.clear();
    for (const std::string& key : headings_) values_.push_back(object.contains(key) ? text_of(object[key]) : "");
    return true;
  }

  bool read_record(std::string_view line) {
    for (record_.read(line); record_.is_open(); record_.read(line)) {
      if (record_.bytes() > limits::kLineBytes || !lines_.next(line)) {
        fail(ErrorKind::data, "{}:{}: a quote is opened and not closed", lines_.name(), line_);
      }
    }
    const TableRow& row = record_.fields();
    const auto filled = [](const std::string& field) { return !field.empty(); };
    const size_t width = std::find_if(row.rbegin(), row.rend(), filled).base() - row.begin();
    if (record_.is_malformed()) {
      fault_ = "text follows a closing quote; a quote inside a quoted field is written twice";
    } else if (width > headings_.size()) {
      fault_ = fmt::format("the row has {} fields and the header {}; put a field that holds '{}' in quotes", width,
                           headings_.size(), delimiter_);
    }
    return width > 0 && row != headings_ && !(width == 1 && row[0].starts_with('#'));
  }

  LineReader lines_;
  char delimiter_;
  TableRow headings_, values_;
  CsvRecord record_;
  std::string fault_;
  int line_ = 0;
};

std::vector<TableRow> first_rows_of(Rows rows) {
  constexpr size_t kMostCells = 100'000, kMostRows = 2000;
  std::vector<TableRow> first;
  for (size_t cells = 0; cells < kMostCells && first.size() < kMostRows && rows.next(); cells += rows.fields().size()) {
    if (rows.fault().empty()) first.push_back(rows.fields());
  }
  return first;
}

bool is_json_list(std::string_view text) {
  std::string opening(text.substr(0, 64));
  std::erase_if(opening,
                [](char letter) { return std::string_view(" \t\r\n\uFEFF").find(letter) != std::string_view::npos; });
  return opening.starts_with("[{");
}

struct Table {
  std::string header_place;
  Columns columns;
  Rows rows;
};

// The first line that has the needed columns under some delimiter. What stands above it is a title.
std::optional<Table> find_table(std::string_view text, const std::string& file, std::string& why_not) {
  constexpr int kMostTitleLines = 100, kMostInferences = 3;
  if (is_json_list(text)) {
    why_not = "it is one JSON list; export it as CSV, or as JSON Lines with an image on each line";
    return std::nullopt;
  }
  const LineReader start(text, file);
  std::string nearest;
  for (int inferences : {0, kMostInferences}) {  // headings that name the label come first
    LineReader lines = start;
    for (std::string_view line; lines.number() < kMostTitleLines && lines.next(line);) {
      const bool is_json = trimmed(line).starts_with('{');
      for (const char delimiter : std::string_view(is_json ? "{" : ",;\t|")) {
        Columns columns(headings_in(line, delimiter));
        if (!columns.has_path() && !columns.has_label()) continue;
        Rows rows(is_json ? start : lines, delimiter, columns.headings());
        if (columns.has_path() && columns.headings().size() > 1 && inferences-- > 0)
          columns.infer_label(first_rows_of(rows));
        if (columns.has_path() && columns.has_label()) return Table{lines.place(), std::move(columns), std::move(rows)};
        if (nearest.empty()) nearest = fmt::format("; line {} has {}", lines.number(), some_of(columns.headings()));
      }
    }
  }
  why_not = "found no header row with the columns path and label, split by commas, semicolons or tabs" + nearest;
  return std::nullopt;
}

}  // namespace

std::string why_not_a_manifest(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  std::string cause;
  find_table(mapped.bytes(), file, cause);
  return cause;
}

bool has_label_heading(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  std::string unused;
  const std::optional<Table> table = find_table(mapped.bytes(), file, unused);
  return table && table->columns.has_label_heading();
}

void read_manifest(const std::string& name, const ListName& list, ListedImages& images, const LayoutContext& context) {
  if (!context.request.reads(list.split)) return images.leave_unread(list.domain);
  const std::string text = read_limited_file(context.folder / name);
  const LineReader lines = images.open(name, text);
  std::string why_not;
  std::optional<Table> table = find_table(text, lines.name(), why_not);
  if (!table) fail(ErrorKind::data, "{}: {}", lines.name(), why_not);
  table->columns.report(table->header_place, list, context.findings);

  const size_t before = images.listing().samples.size();
  for (Rows& rows = table->rows; rows.next();) {
    const std::string fault =
        rows.fault().empty() ? table->columns.add_row(rows.fields(), list, rows.line(), images) : rows.fault();
    if (!fault.empty()) context.findings.error("{}:{}: {}", lines.name(), rows.line(), fault);
  }
  if (images.listing().samples.size() == before)
    context.findings.error("{} has no usable row below its header", lines.name());
}

}  // namespace holdfast
