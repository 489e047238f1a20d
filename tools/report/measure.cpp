#include "tools/report/measure.h"

#include "kernels/base/format.h"

namespace holdfast::report {

Json rounded(double value, int digits) {
  if (std::abs(value) < 1e15 && value == std::floor(value)) return static_cast<int64_t>(value);
  return std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
}

void Measure::Sample::add(double value) {
  const double change = value - mean;
  mean += change / ++count;
  squares += change * (value - mean);
  low = std::min(low, value);
  high = std::max(high, value);
}

void Measure::add(Key key, double value) {
  if (!std::isfinite(value)) return;
  for (double& part : key) part = std::isnan(part) ? -1 : part;
  // Keys mostly come in order, and then the hint spares the search.
  const auto last = samples_.empty() ? samples_.end() : std::prev(samples_.end());
  samples_.try_emplace(last, key)->second.add(value);
}

Json Measure::summarize(std::span<const Measure* const> runs) {
  const Kind kind = runs[0]->kind_;
  std::map<Key, Sample> across;
  double runs_with_values = 0;
  for (const Measure* run : runs) {
    runs_with_values += run->samples_.empty() ? 0 : 1;
    for (const auto& [key, own] : run->samples_) {
      Sample& sample = across[key];
      sample.add(kind == Kind::count ? own.mean * own.count : own.mean);
      sample.low = std::min(sample.low, own.low);
      sample.high = std::max(sample.high, own.high);
    }
  }

  std::vector<std::string> columns = runs[0]->key_names_;
  Json rows = Json::array();
  for (const auto& [key, sample] : across) {
    Json& row = rows.emplace_back();
    for (size_t i = 0; i < columns.size(); ++i) row.push_back(rounded(key[i], 6));
    const double mean = kind == Kind::count ? sample.mean * sample.count / runs_with_values : sample.mean;
    row.push_back(rounded(mean, kind == Kind::curve ? 4 : 5));
    if (kind == Kind::curve) row.insert(row.end(), {rounded(sample.low, 4), rounded(sample.high, 4)});
    if (kind == Kind::score && sample.count > 1) {
      row.push_back(rounded(std::sqrt(sample.squares / (sample.count - 1)), 4));
    }
  }
  columns.emplace_back("value");
  if (kind == Kind::curve) columns.insert(columns.end(), {"low", "high"});
  if (kind == Kind::score) columns.emplace_back("spread");
  return {{"columns", columns}, {"rows", std::move(rows)}};
}

}  // namespace holdfast::report
