#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "densefold/dtype.hpp"
#include "densefold/io/reader.hpp"
#include "io/read/input_file.hpp"
#include "io/read/tables/stored_values.hpp"

namespace densefold::detail {

struct npy_field : stored_field {
  std::string descr{};  ///< NumPy's name for the type, as in "<i8".
};

/// What the header of a .npy file says.
struct npy_array {
  /// These limits keep a damaged header from causing a huge allocation.
  static constexpr std::size_t max_header_bytes = std::size_t{64} << 10;
  static constexpr std::size_t max_item_bytes = std::size_t{64} << 10;

  /// Consumes the header. Throws `data_error` if it is damaged, or the array is of Python objects.
  explicit npy_array(input_file& file);

  std::vector<npy_field> fields;  ///< Without padding.
  std::size_t item_bytes = 0;
  bool is_structured = false;
  bool is_fortran_order = false;
  /// Whether densefold wrote it as events, and so in microseconds. Our header ends in ", )}", and
  /// NumPy's does not.
  bool is_our_own = false;
  std::vector<std::uint64_t> shape;
};

}  // namespace densefold::detail
