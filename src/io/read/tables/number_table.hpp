#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "densefold/io/array.hpp"
#include "densefold/io/reader.hpp"
#include "io/read/input_file.hpp"
#include "io/read/tables/stored_values.hpp"

// Small files that are read whole: masks, maps and lists of windows.
namespace densefold::detail {

struct number_column {
  std::string name{};
  std::optional<io::time_unit> unit{};  ///< If its type has one.
  /// Why it cannot be used, as in "line 3: "n/a" is not a number". Empty if it can.
  std::string flaw{};
  /// Why it cannot be taken for whole microseconds. Empty if it can.
  std::string doubt{};
};

struct number_table {
  extents shape{};
  std::vector<double> values{};  ///< Row-major.
  /// One for each index along the second axis. A plain array has none.
  std::vector<number_column> columns{};
};

/// From .npy, HDF5 or text.
number_table read_number_table(input_file& file);

// The parts of `read_number_table` that each format implements, and their helpers.

number_table read_hdf5_table(input_file& input);
number_table read_text_table(input_file& file);

/// Throws `limit_error` for more than 2^27 values.
void require_small(const input_file& file, double num_values);
/// The shape with the sizes that a file states. Throws if they are too many or too large.
extents array_shape(const input_file& file, const std::vector<std::uint64_t>& sizes);

/// Converts stored elements to a table. If they are records, each becomes a row.
number_table table_of_elements(const input_file& file, std::string_view elements,
                               std::size_t element_bytes, const extents& shape,
                               std::span<const stored_field> fields);

}  // namespace densefold::detail
