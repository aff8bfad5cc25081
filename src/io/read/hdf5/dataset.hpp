#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/read/hdf5/filters.hpp"
#include "io/read/hdf5/format/chunk_index.hpp"
#include "io/read/hdf5/node.hpp"

namespace densefold::detail {

/// What a dataset holds, and how it is stored.
struct hdf5_dataset {
  /// The limit on a chunk, once it is decompressed.
  static constexpr std::uint64_t max_chunk_bytes = std::uint64_t{256} << 20;

  explicit hdf5_dataset(hdf5_node dataset);

  bool has_records() const { return type.category == hdf5_type::kind::record; }
  /// Throws `data_error` or `limit_error`, with the cause, unless its values can be read.
  void require_readable() const;
  /// The type of a field. Throws `data_error` unless that is a number.
  dtype number_type_of(const stored_field& field) const;
  /// The value of the elements that were never written.
  std::string fill_value() const;
  /// A chunk's bytes as they are stored. Nothing if the file ends before they do.
  std::optional<std::string_view> read_stored(const stored_chunk& chunk, scratch_bytes& room) const;

  hdf5_node node;
  hdf5_type type;
  hdf5_space space;
  std::vector<chunk_filter> filters;
  std::optional<chunk_index> chunks;
  /// Where in the file the elements begin, if they are not chunked, and were written.
  std::optional<std::uint64_t> contiguous_offset;
  bool is_external = false;
};

}  // namespace densefold::detail
