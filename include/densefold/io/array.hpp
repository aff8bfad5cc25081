#pragma once

#include <filesystem>
#include <vector>

#include "densefold/tensor.hpp"

#pragma GCC visibility push(default)
namespace densefold::io {

struct array {
  extents shape{};
  std::vector<double> values{};  ///< Row-major. Whole numbers are exact below 2^53.
};

/// Reads a small array of numbers whole, such as a mask, a rectification map or a list of windows.
/// The file is .npy; or HDF5 with one dataset, as DSEC's rectify_map.h5 is; or text with a row on
/// each line, where a first line of names and anything after a # are skipped.
///
/// Throws `io_error` if it cannot be read, `data_error` if it is damaged or holds something else,
/// and `limit_error` past 2^27 numbers.
array read_array(const std::filesystem::path& path);

}  // namespace densefold::io
#pragma GCC visibility pop
