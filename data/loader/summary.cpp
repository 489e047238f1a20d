#include "data/loader/summary.h"

#include <algorithm>

#include "data/readers/names.h"
#include "kernels/base/format.h"

namespace holdfast {
namespace {

enum class Align { left, right };

void append_column(std::vector<std::string>& lines, const std::vector<std::string>& cells, Align align) {
  int width = 0;
  for (const std::string& cell : cells) width = std::max(width, display_width(cell));
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::string padding(width - display_width(cells[i]), ' ');
    lines[i] += align == Align::left ? cells[i] + padding : "  " + padding + cells[i];
  }
}

}  // namespace

std::vector<int32_t> count_by_class(const Dataset& dataset, std::span<const int32_t> rows) {
  std::vector<int32_t> counts(dataset.classes.size());
  for (const int32_t row : rows) ++counts[dataset.labels[row]];
  return counts;
}

std::vector<std::string> count_table(const Dataset& dataset) {
  std::vector<std::string> cells{"train / test"};
  cells.insert(cells.end(), dataset.classes.begin(), dataset.classes.end());
  cells.emplace_back("all");
  std::vector<std::string> lines(cells.size());
  append_column(lines, cells, Align::left);

  for (const Domain& domain : dataset.domains) {
    const size_t digits = std::to_string(domain.test.size()).size();
    const auto cell = [&](size_t trained, size_t tested) { return fmt::format("{} / {:{}}", trained, tested, digits); };
    const auto train = count_by_class(dataset, domain.train), test = count_by_class(dataset, domain.test);
    cells = {domain.name};
    for (size_t label = 0; label < train.size(); ++label) cells.push_back(cell(train[label], test[label]));
    cells.push_back(cell(domain.train.size(), domain.test.size()));
    append_column(lines, cells, Align::right);
  }
  return lines;
}

std::array<double, 3> mean_colour(const Dataset& dataset, int64_t row) {
  std::array<int64_t, 3> sums{};
  for (const std::byte *pixel = dataset.image(row), *end = dataset.image(row + 1); pixel != end; pixel += 3) {
    for (int c = 0; c < 3; ++c) sums[c] += std::to_integer<int>(pixel[c]);
  }
  const double area = static_cast<double>(dataset.size.bytes()) / 3;
  return {sums[0] / area, sums[1] / area, sums[2] / area};
}

}  // namespace holdfast
