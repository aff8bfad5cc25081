#pragma once

// Figures as people read them, in tables and on charts.

#include <array>
#include <string>
#include <string_view>

#include "base/streamed.hpp"

namespace densefold::detail {

/// Three significant digits, but two below 1, and all of the whole part from 1000 on.
inline std::string rounded(double value) {
  if (value > 0 && value < 0.1) return streamed(std::setprecision(2), value);
  return streamed(std::fixed, std::setprecision(value < 10 ? 2 : value < 100 ? 1 : 0), value);
}

/// Each unit is a thousand times the one before. If `is_plain`, zeros after the point are left out.
inline std::string scaled(double value, const std::array<const char*, 4>& units,
                          bool is_plain = false) {
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  std::string number = rounded(value);
  while (is_plain && number.find('.') != number.npos &&
         (number.ends_with('0') || number.ends_with('.'))) {
    number.pop_back();
  }
  return number + units[unit];
}

inline std::string duration_text(double seconds, bool is_plain = false) {
  return scaled(seconds * 1e9, {" ns", " us", " ms", " s"}, is_plain);
}

/// As in "25.0 M events/s".
inline std::string rate_text(double per_second, std::string_view unit) {
  return scaled(per_second, {" ", " k ", " M ", " G "}).append(unit).append("/s");
}

}  // namespace densefold::detail
