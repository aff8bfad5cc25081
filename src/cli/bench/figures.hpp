#pragma once

// How figures are printed, here and by the developers' benchmarks.

#include <array>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <string>
#include <string_view>

namespace densefold::cli::bench {

inline std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != line.npos) return line.substr(colon + 2);
  }
  return "unnamed processor";
}

/// Three significant digits, but two below 1, and all of the whole part from 1000 on.
inline std::string rounded(double value) {
  std::ostringstream text;
  if (value > 0 && value < 0.1) {
    text << std::setprecision(2) << value;
  } else {
    text << std::fixed << std::setprecision(value < 10 ? 2 : value < 100 ? 1 : 0) << value;
  }
  return text.str();
}

/// Each unit is a thousand times the one before.
inline std::string scaled(double value, const std::array<const char*, 4>& units) {
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  return rounded(value) + units[unit];
}

inline std::string duration_text(double seconds) {
  return scaled(seconds * 1e9, {" ns", " us", " ms", " s"});
}

inline std::string bytes_text(double bytes) {
  if (bytes < 1000) return std::to_string(static_cast<int>(bytes)) + " B";
  return scaled(bytes / 1000, {" kB", " MB", " GB", " TB"});
}

/// As in "25.0 M events/s".
inline std::string rate_text(double per_second, std::string_view unit) {
  return scaled(per_second, {" ", " k ", " M ", " G "}).append(unit).append("/s");
}

}  // namespace densefold::cli::bench
