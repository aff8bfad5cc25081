#pragma once

// The containers that HDF5's metadata is kept in: two kinds of B-tree, and three kinds of heap. In
// both trees a child must be one level lower, so a damaged file cannot make a search loop.

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "io/read/hdf5/format/file.hpp"

namespace densefold::detail {

/// Keeps the last few blocks that one thread has read of a file's chunk indexes.
class block_cache {
 public:
  enum class ending : std::uint8_t { plain, checksum };

  /// With `ending::checksum`, one follows the `size` bytes, and is verified.
  hdf5_cursor read(const hdf5_file& file, std::uint64_t address, std::uint64_t size, ending end);

 private:
  struct entry {
    std::uint64_t address;
    std::uint64_t size;
    hdf5_cursor bytes;
  };
  std::vector<entry> entries_;  ///< The one that was used last comes first.
};

/// A node of version 1: key, child, key, child, ..., key.
struct btree1_node {
  /// `expected_level` is unset for the root.
  btree1_node(const hdf5_file& file, std::uint64_t address, std::size_t key_bytes,
              std::optional<unsigned> expected_level, block_cache& blocks);

  hdf5_cursor key(std::size_t i) const { return hdf5_cursor(entries).skip(i * entry_bytes); }
  std::uint64_t child(std::size_t i) const;

  hdf5_cursor entries;
  std::size_t entry_bytes;
  unsigned level = 0;  ///< At 0, the children are what the tree indexes.
  std::size_t size = 0;
};

/// A tree of version 2. A node has sorted records. Unless it is a leaf, it also has a child before
/// each record and after the last.
class btree2 {
 public:
  struct node_ref {
    std::uint64_t address;
    std::size_t size;  ///< In records.
    unsigned depth;    ///< 0 for a leaf.
  };

  btree2(const hdf5_file& file, std::uint64_t address);

  std::size_t record_bytes() const { return record_bytes_; }
  node_ref root() const { return root_; }
  /// The node's records, followed by the pointers to its children.
  hdf5_cursor read(const node_ref& node, block_cache& blocks) const;
  /// Child `i` of the node whose bytes are `records`. It holds what comes before record `i`.
  node_ref child(const node_ref& node, hdf5_cursor records, std::size_t i) const;
  std::vector<hdf5_cursor> all_records() const;

 private:
  const hdf5_file* file_;
  std::size_t record_bytes_ = 0;
  node_ref root_{};
  std::size_t count_bytes_ = 0;             ///< The width of the record count in a child pointer.
  std::vector<std::size_t> pointer_bytes_;  ///< By the node's depth.
};

/// The bytes of a local heap, which holds the names in a group of the older kind.
hdf5_cursor read_local_heap(const hdf5_file& file, std::uint64_t address);

/// Object number `wanted` of the global heap at `address`. It must have `size` bytes.
std::string read_global_object(const hdf5_file& file, std::uint64_t address, std::uint64_t wanted,
                               std::uint64_t size);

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
