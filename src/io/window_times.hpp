#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "core/fail.hpp"
#include "densefold/io/array.hpp"
#include "densefold/report.hpp"

// Files that say where windows lie.
namespace densefold::detail {

/// Whole microseconds, `per_row` in each row. Ends may also be all in one row.
inline std::vector<std::int64_t> read_window_times(const std::filesystem::path& path,
                                                   std::int64_t per_row) {
  const io::array file = io::read_array(path);
  const std::int64_t columns = file.shape.rank() == 1 ? 1 : file.shape[1];
  const bool is_row_of_ends = per_row == 1 && file.shape[0] == 1 && columns > 2;
  if (file.shape.rank() > 2 || (columns != per_row && !is_row_of_ends) || file.values.empty()) {
    fail<data_error>(path.string(), " has the shape ", to_string(file.shape), "; expected ",
                     per_row == 1 ? "one end" : "a start and an end", " in each row",
                     columns == 1 && per_row == 2 ? ". For ends alone, use the option ends" : "",
                     columns == 2 && per_row == 1 ? ". For pairs, use the option windows" : "");
  }
  std::vector<std::int64_t> times;
  for (const double time : file.values) {
    if (time != std::trunc(time) || std::abs(time) >= 0x1p53) {
      fail<data_error>(path.string(), ": row ", times.size() / per_row + 1, " has the time ", time,
                       "; expected whole microseconds, below 2^53");
    }
    times.push_back(static_cast<std::int64_t>(time));
  }
  return times;
}

inline std::vector<std::int64_t> read_window_ends(const std::filesystem::path& path) {
  return read_window_times(path, 1);
}

inline std::vector<interval> read_window_list(const std::filesystem::path& path) {
  const std::vector<std::int64_t> edges = read_window_times(path, 2);
  std::vector<interval> list;
  for (std::size_t i = 0; i < edges.size(); i += 2) list.push_back({edges[i], edges[i + 1]});
  return list;
}

}  // namespace densefold::detail
