#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "densefold/dtype.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/node.hpp"

namespace densefold::detail {

/// A member of a record, or all of a plain element.
struct hdf5_field {
  std::string name{};
  std::size_t offset = 0;
  std::optional<dtype> type{};  ///< Unset for what is not a number that we know.
  bool is_big_endian = false;
};

/// What a dataset holds, and how it is stored. It is made under an `hdf5_lock`.
struct hdf5_dataset {
  explicit hdf5_dataset(hdf5_node dataset);

  /// Throws `data_error`, with the cause, unless its values can be had.
  void require_readable() const;
  /// Whether only libhdf5 can get at its values, one thread at a time.
  bool needs_library() const;

  hdf5_node node;
  hdf5_id type;
  std::vector<hsize_t> shape;
  std::size_t element_bytes = 0;
  bool has_records = false;
  std::vector<hdf5_field> fields;

  H5D_layout_t storage = H5D_CONTIGUOUS;
  haddr_t contiguous_offset = HADDR_UNDEF;
  std::vector<hsize_t> chunk_shape;  ///< Empty unless it is chunked.
  std::vector<chunk_filter> filters;
  bool filters_partial_chunks = true;
  bool lies_in_other_files = false;
  /// Where some member is of variable length, a record in the file is not as `fields` describe it.
  bool has_plain_fields = true;
};

}  // namespace densefold::detail
