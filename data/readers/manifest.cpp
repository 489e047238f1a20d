// A CSV table with a row per image, as spreadsheets and scripts save it.
#include <algorithm>
#include <array>

#include "data/limits.h"
#include "data/readers/csv.h"
#include "data/readers/listed.h"
#include "kernels/base/error.h"

namespace holdfast {
namespace {

enum Column { kPath, kLabel, kDomain, kSplit, kColumns };

// A column's own name comes first. The others count only where that is absent.
const std::array<std::vector<std::string_view>, kColumns> kColumnNames = {{
    {"path", "filepath", "imagepath", "file", "filename", "image"},
    {"label", "class", "classname", "category"},
    {"domain"},
    {"split", "subset", "set"},
}};

constexpr int kAbsent = -1;

// "File name", "file_name" and "# filename" are the same heading.
std::string heading_key(std::string_view heading) {
  std::string key = lowercase(heading);
  std::erase_if(key, [](char letter) { return std::string_view(" _-#").find(letter) != std::string_view::npos; });
  return key;
}

struct Header {
  char delimiter;
  std::vector<std::string> headings;
  std::array<int, kColumns> positions;
  std::string repeated;  // a heading that is used and occurs twice

  Header(std::string_view line, char separator) : delimiter(separator) {
    CsvRecord record(delimiter);
    record.read(line);
    headings = record.fields();
    std::vector<std::string> keys(headings.size());
    std::transform(headings.begin(), headings.end(), keys.begin(), heading_key);
    for (int column = 0; column < kColumns; ++column) {
      const auto& names = kColumnNames[column];
      const auto name = std::find_first_of(names.begin(), names.end(), keys.begin(), keys.end());
      positions[column] = name == names.end() ? kAbsent : std::find(keys.begin(), keys.end(), *name) - keys.begin();
      if (name != names.end() && std::count(keys.begin(), keys.end(), *name) > 1) repeated = *name;
    }
  }

  bool has(Column column) const { return positions[column] != kAbsent; }
};

// The first line that has the needed columns under some delimiter. What stands above it is a title.
Header find_header(LineReader& lines) {
  constexpr int kMostTitleLines = 100;
  std::string nearest;
  for (std::string_view line; lines.number() < kMostTitleLines && lines.next(line);) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      Header header(line, delimiter);
      if (header.has(kPath) && header.has(kLabel)) {
        if (header.repeated.empty()) return header;
        fail(ErrorKind::data, "{}: two columns are called {}; rename one", lines.place(), header.repeated);
      }
      if (nearest.empty() && (header.has(kPath) || header.has(kLabel))) {
        nearest = fmt::format("; line {} has {}", lines.number(), some_of(header.headings));
      }
    }
  }
  fail(ErrorKind::data,
       "{}: found no header row with the columns path and label, split by commas, semicolons or tabs{}", lines.name(),
       nearest);
}

// Says so if an unused column may be the domain or the split under another name.
void report_unused_columns(const Header& header, const LineReader& lines, Findings& findings) {
  std::vector<std::string> unused;
  for (int i = 0; i < std::ssize(header.headings); ++i) {
    const bool used = std::find(header.positions.begin(), header.positions.end(), i) != header.positions.end();
    if (!used && !header.headings[i].empty()) unused.push_back(header.headings[i]);
  }
  for (const Column column : {kDomain, kSplit}) {
    if (header.has(column) || unused.empty()) continue;
    findings.notice("{}: no column is called {}; not used: {}", lines.place(), kColumnNames[column][0],
                    some_of(unused));
  }
}

// Returns what is wrong with the row, if anything.
std::string add_row(const CsvRecord& record, const Header& header, int line, ListedImages& images) {
  const std::vector<std::string>& fields = record.fields();
  const auto filled = [](const std::string& field) { return !field.empty(); };
  const size_t width = std::find_if(fields.rbegin(), fields.rend(), filled).base() - fields.begin();
  if (width == 0 || fields == header.headings || (width == 1 && fields[0].starts_with('#'))) return {};
  if (record.is_malformed()) return "text follows a closing quote; a quote inside a quoted field is written twice";
  if (width > header.headings.size()) {
    return fmt::format("the row has {} fields and the header {}; put a field that holds '{}' in quotes", width,
                       header.headings.size(), header.delimiter);
  }

  std::array<std::string_view, kColumns> cells;
  for (const Column column : {kPath, kLabel, kDomain, kSplit}) {
    if (!header.has(column)) continue;
    if (const size_t position = header.positions[column]; position < width) cells[column] = fields[position];
    if (cells[column].empty()) return fmt::format("the row has no {}", kColumnNames[column][0]);
    if (cells[column].find('\n') != std::string_view::npos) {
      return fmt::format("the {} runs over several lines; look for a stray quote", kColumnNames[column][0]);
    }
  }
  const std::optional<Split> split = header.has(kSplit) ? parse_split(cells[kSplit]) : Split::none;
  if (!split) return fmt::format("the split '{}' is not train, val or test", cells[kSplit]);
  images.add({cells[kPath], cells[kLabel], cells[kDomain], *split, line});
  return {};
}

}  // namespace

Listing list_manifest(const LayoutContext& context, const std::string& name, std::string_view text) {
  if (text.starts_with("PK\3\4")) {
    fail(ErrorKind::data, "{} is a workbook or an archive; save it as CSV, or unpack it", context.request.source);
  }
  ListedImages images(context, "a manifest");
  LineReader lines = images.open(name, text);
  const Header header = find_header(lines);
  report_unused_columns(header, lines, context.findings);

  CsvRecord record(header.delimiter);
  for (std::string_view line; lines.next(line);) {
    const int first_line = lines.number();
    for (record.read(line); record.is_open(); record.read(line)) {
      if (record.bytes() > limits::kLineBytes || !lines.next(line)) {
        fail(ErrorKind::data, "{}:{}: a quote is opened and not closed", lines.name(), first_line);
      }
    }
    const std::string fault = add_row(record, header, first_line, images);
    if (!fault.empty()) context.findings.error("{}:{}: {}", lines.name(), first_line, fault);
  }
  Listing listing = images.finish();
  if (listing.samples.empty()) context.findings.error("{} has no usable row below its header", lines.name());
  return listing;
}

}  // namespace holdfast
