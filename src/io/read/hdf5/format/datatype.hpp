#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "densefold/dtype.hpp"
#include "io/read/hdf5/format/file.hpp"
#include "io/read/tables/stored_values.hpp"

// The datatype and the dataspace of a dataset or an attribute.
namespace densefold::detail {

struct hdf5_type {
  enum class kind : std::uint8_t { plain, record, fixed_string, variable_string, list };

  /// Takes a datatype message off `message`. `depth` counts the types that enclose it.
  explicit hdf5_type(hdf5_cursor& message, unsigned depth = 0);

  kind category = kind::plain;
  std::size_t size_bytes = 0;
  /// One, or a record's members. Each lies within `size_bytes`.
  std::vector<stored_field> fields{stored_field{}};
  /// What a list of varying length holds.
  stored_field item{};
  /// Whether it, or its items, are floats of 16 bits. They have no `dtype`.
  bool has_halves = false;
};

struct hdf5_space {
  static constexpr std::uint64_t unlimited = no_address;

  explicit hdf5_space(hdf5_cursor message);

  /// At most 2^60.
  std::uint64_t num_elements() const;

  std::vector<std::uint64_t> shape;  ///< Empty for a single value.
  std::vector<std::uint64_t> max_shape;
};

}  // namespace densefold::detail
