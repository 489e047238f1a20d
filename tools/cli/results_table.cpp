#include "tools/cli/results_table.h"

#include <fmt/core.h>

#include "tools/cli/console.h"

namespace holdfast::cli {
namespace {

void print_percentages(std::span<const std::string> rows, std::span<const std::string> columns,
                       const std::function<std::optional<double>(size_t row, size_t column)>& fraction) {
  size_t width = 0;
  for (const std::string& name : rows) width = std::max(width, name.size());
  fmt::print("{:{}}", "", width);
  for (const std::string& name : columns) fmt::print("  {:>5}", printable(name));
  for (size_t row = 0; row < rows.size(); ++row) {
    fmt::print("\n{:{}}", printable(rows[row]), width);
    for (size_t column = 0; column < columns.size(); ++column) {
      const std::optional<double> value = fraction(row, column);
      fmt::print("  {:>{}}", value ? fmt::format("{:.1f}", 100 * *value) : "-",
                 std::max<size_t>(5, columns[column].size()));
    }
  }
  fmt::print("\n");
}

void print_matrix(const Results& results, const char* measure, double (Score::*score)() const) {
  const AccuracyMatrix matrix = results.matrix(score);
  fmt::print("{} in %, on each domain (columns) after learning each (rows)\n", measure);
  print_percentages(std::span(results.lessons).first(matrix.size()), results.domains,
                    [&](size_t row, size_t column) { return matrix[row][column]; });
  const Metrics metrics = results.metrics(score);
  fmt::print("last {} {:.1f}%", measure, 100 * metrics.last_accuracy);
  if (metrics.backward_transfer && metrics.forgetting) {
    fmt::print(", backward transfer {:+.1f} points, forgetting {:.1f}%", 100 * *metrics.backward_transfer,
               100 * *metrics.forgetting);
  }
  fmt::print("\n");
}

}  // namespace

void print_results(const Results& results) {
  print_matrix(results, "accuracy", &Score::accuracy);
  const std::vector<Score>& last = results.scores.back();
  if (std::none_of(last.begin(), last.end(), [](const Score& score) { return score.is_uneven(); })) return;
  fmt::print("\nThe classes are uneven, so accuracy favours the large ones; see --class-weights.\n");
  print_matrix(results, "balanced accuracy", &Score::balanced_accuracy);
  fmt::print("\nrecall in %, of each class (rows) in each domain (columns) at the end\n");
  print_percentages(results.classes, results.domains,
                    [&](size_t label, size_t domain) { return last[domain].recall(label); });
}

}  // namespace holdfast::cli
