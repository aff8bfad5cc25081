#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "densefold/report.hpp"
#include "densefold/tensor.hpp"

#pragma GCC visibility push(default)
namespace densefold::io {

struct array {
  extents shape{};
  std::vector<double> values{};  ///< Row-major. Whole numbers are exact below 2^53.
};

/// Reads a small array of numbers whole, such as a mask or a rectification map. The file is .npy;
/// or HDF5 with one dataset, as DSEC's rectify_map.h5 is; or text with a row on each line, where
/// titles, names and comments are skipped.
///
/// Throws `io_error` if it cannot be read, `data_error` if it is damaged or holds something else,
/// and `limit_error` past 2^27 numbers.
array read_array(const std::filesystem::path& path);

/// Reads windows from such a file: its two columns, or those named like start and end, or start and
/// duration. Times are whole microseconds, unless a name gives their unit, as "end_s" does.
std::vector<interval> read_windows(const std::filesystem::path& path);

/// Reads window ends from such a file: its only column or row, or the one named like end or time.
std::vector<std::int64_t> read_window_ends(const std::filesystem::path& path);

}  // namespace densefold::io
#pragma GCC visibility pop
