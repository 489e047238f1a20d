#pragma once

#include <nlohmann/json.hpp>

#include "methods/trainer/metrics.h"

namespace holdfast {

using Json = nlohmann::ordered_json;

// File and folder names need not be UTF-8, and must not cost a run its results.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

// [[0, 1], [2, 3]].
inline Json labels_in(std::span<const Range> task_classes) {
  Json lists = Json::array();
  for (const Range classes : task_classes) {
    Json& labels = lists.emplace_back();
    for (int64_t label = classes.begin; label < classes.end; ++label) labels.push_back(label);
  }
  return lists;
}

// [low, high], or null.
inline Json bounds_of(const Interval& interval) {
  return std::isnan(interval.value) ? Json() : Json::array({interval.low, interval.high});
}

}  // namespace holdfast
