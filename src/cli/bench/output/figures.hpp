#pragma once

// How figures and text are set out, here and by the developers' benchmarks.

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "base/figure_text.hpp"

namespace densefold::cli::bench {

using detail::duration_text;
using detail::rate_text;
using detail::rounded;
using detail::scaled;

inline std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != line.npos) return line.substr(colon + 2);
  }
  return "unnamed processor";
}

/// As in "100k".
inline std::string size_text(std::uint64_t size) {
  return scaled(static_cast<double>(size), {"", "k", "M", "G"}, true);
}

inline std::string bytes_text(double bytes) {
  if (bytes < 1000) return std::to_string(static_cast<int>(bytes)) + " B";
  return scaled(bytes / 1000, {" kB", " MB", " GB", " TB"});
}

using text_row = std::vector<std::string>;

/// The first column goes to the left, and the others to the right. An empty row is a blank line.
inline std::string aligned(const std::vector<text_row>& rows) {
  std::vector<std::size_t> widths;
  for (const text_row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const text_row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - row[i].size(), ' ');
      text += i == 0 ? row[i] + gap : "   " + gap + row[i];
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

/// Breaks `text` at spaces into lines that `fits` accepts. A word is never broken.
template <class Fits>
std::vector<std::string> wrapped(std::string_view text, const Fits& fits) {
  std::vector<std::string> lines;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    if (!lines.empty() && fits(lines.back() + ' ' + word)) {
      lines.back() += ' ' + word;
    } else {
      lines.push_back(word);
    }
  }
  return lines;
}

}  // namespace densefold::cli::bench
