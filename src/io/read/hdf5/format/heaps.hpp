#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "io/read/hdf5/format/file.hpp"

namespace densefold::detail {

/// The bytes of a local heap, which holds the names in a group of the older kind.
hdf5_cursor read_local_heap(const hdf5_file& file, std::uint64_t address);

/// A string of variable length. `element` points into the global heap, which holds its bytes.
std::string read_global_string(hdf5_cursor element);

/// Holds the links or the attributes of an object that has many. Its blocks form a table in which
/// they double in size from row to row, and a block that would be too large is such a table itself.
class fractal_heap {
 public:
  fractal_heap(const hdf5_file& file, std::uint64_t address);

  /// Nothing for an object of some kilobytes, which is kept outside the blocks. No link or
  /// attribute that we look for is so large.
  std::optional<hdf5_cursor> find(hdf5_cursor id);

 private:
  const hdf5_cursor& block_at(std::uint64_t address, std::uint64_t size, bool is_table);
  std::uint64_t block_header_bytes() const { return 5 + file_->address_bytes() + offset_bytes_; }

  const hdf5_file* file_;
  bool has_checksums_ = false;
  std::uint64_t row_width_ = 0;
  std::uint64_t first_block_bytes_ = 0;
  std::uint64_t largest_block_bytes_ = 0;
  std::size_t offset_bytes_ = 0;
  std::size_t size_bytes_ = 0;
  std::uint64_t root_address_ = no_address;
  std::uint64_t root_rows_ = 0;  ///< 0 if the root is a single block.
  std::map<std::uint64_t, hdf5_cursor> blocks_;
};

}  // namespace densefold::detail
