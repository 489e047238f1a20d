#pragma once

#include <nlohmann/json.hpp>

#include "methods/trainer/metrics.h"

namespace holdfast {

using Json = nlohmann::ordered_json;

// File and folder names need not be UTF-8, and must not cost a run its results.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

// [low, high], or null.
inline Json bounds_of(const Interval& interval) {
  return std::isnan(interval.value) ? Json() : Json::array({interval.low, interval.high});
}

}  // namespace holdfast
