#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "densefold/dtype.hpp"
#include "densefold/io/reader.hpp"
#include "io/read/input_file.hpp"

namespace densefold::detail {

/// A field of a record, or the whole of a plain array's element.
struct npy_field {
  std::string name{};
  std::string descr{};          ///< As in "<i8".
  std::optional<dtype> type{};  ///< Unset for what is not a single number that we know.
  bool is_big_endian = false;
  std::optional<io::time_unit> unit{};  ///< Of a datetime64 or timedelta64.
  std::size_t offset = 0;
};

/// What the header of a .npy file says.
struct npy_array {
  /// These limits keep a header from claiming memory.
  static constexpr std::size_t max_header_bytes = std::size_t{64} << 10;
  static constexpr std::size_t max_item_bytes = std::size_t{64} << 10;

  /// Consumes the header. Throws `data_error` if it is damaged, or the array is of Python objects.
  explicit npy_array(input_file& file);

  std::vector<npy_field> fields;  ///< Without padding.
  std::size_t item_bytes = 0;
  bool is_structured = false;
  bool is_fortran_order = false;
  /// Whether densefold wrote it as events, and so in microseconds. NumPy closes a shape otherwise.
  bool is_our_own = false;
  std::vector<std::uint64_t> shape;
};

}  // namespace densefold::detail
