#include "tools/report/report.h"

#include <set>

#include "data/loader/parallel.h"
#include "data/readers/names.h"
#include "kernels/backend/host/files.h"
#include "kernels/backend/host/threads.h"
#include "kernels/base/error.h"
#include "tools/common/own_file.h"
#include "tools/report/page_data.h"
#include "tools/report/stored_results.h"

// page/page.html, with the scripts and the style that CMake has filled in.
extern "C" const char holdfast_report_page[];
asm(".pushsection .rodata\n"
    "holdfast_report_page: .incbin \"" HOLDFAST_REPORT_PAGE
    "\"\n"
    ".byte 0\n"
    ".popsection");

namespace holdfast::report {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOpening = "<!DOCTYPE html><!-- holdfast report -->", kDataMark = "{{data}}";

bool is_report(const fs::path& file) { return fs::is_regular_file(file) && file_starts_with(file, kOpening); }

// The depth is bounded, since the folder may be a data set, or a home.
void add_runs(const fs::path& folder, std::vector<fs::path>& runs, int levels_left = 3) {
  if (has_results(folder)) return runs.push_back(folder);
  if (levels_left == 0) return;
  std::vector<std::string> inner;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.is_directory(unreadable)) inner.push_back(entry.path());
  }
  std::sort(inner.begin(), inner.end(), natural_less);
  for (const std::string& path : inner) add_runs(path, runs, levels_left - 1);
}

std::vector<fs::path> find_runs(std::span<const std::string> places) {
  std::vector<fs::path> runs;
  for (const std::string& place : places) {
    const size_t before = runs.size();
    add_runs(place, runs);
    if (runs.size() > before || (places.size() > 1 && is_report(place))) continue;  // runs/* takes in the last report
    fail(ErrorKind::data, "{} {}; give a folder that `holdfast train --out` wrote", place,
         fs::exists(place) ? "is not a run with results or a checkpoint, and holds none" : "does not exist");
  }
  if (runs.empty()) fail(ErrorKind::data, "those are reports; give the folders of runs");
  std::set<fs::path> seen;
  std::erase_if(runs, [&](const fs::path& run) { return !seen.insert(fs::canonical(run)).second; });
  return runs;
}

// Within a script element, no name may close it or open a comment.
std::string as_script(const Json& data) {
  std::string script;
  for (const char& letter : to_text(data)) script += letter == '<' ? "\\u003c" : std::string_view(&letter, 1);
  return script;
}

}  // namespace

bool write_report(std::span<const std::string> places, const fs::path& out, bool with_images) {
  const std::vector<fs::path> folders = find_runs(places);
  if (fs::exists(out) && !is_report(out) && !(fs::is_regular_file(out) && fs::is_empty(out))) {
    fail(ErrorKind::usage, "{} is there already and is not a report; name another file with --out", out.string());
  }
  std::vector<RunRecord> runs(folders.size());
  const int threads = std::min(usable_cores(), 8);
  for_each_index(std::ssize(folders), threads, [&](int64_t i) { runs[i] = RunRecord::read(folders[i]); });
  const Json data = page_data(group_runs(runs), with_images);

  const std::string_view page = holdfast_report_page;
  const size_t mark = page.find(kDataMark);
  std::error_code failed;  // writing will say why
  fs::create_directories(out.parent_path(), failed);
  replace_file(out, {kOpening, "\n", page.substr(0, mark), as_script(data), page.substr(mark + kDataMark.size())});
  return std::any_of(data["groups"].begin(), data["groups"].end(),
                     [](const Json& group) { return !group["examples"].empty(); });
}

}  // namespace holdfast::report
