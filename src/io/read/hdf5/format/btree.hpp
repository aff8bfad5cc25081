#pragma once

#include <cstdint>
#include <vector>

#include "io/read/hdf5/format/file.hpp"

// The format's two kinds of B-tree. In both, a child lies one level lower, so a damaged file cannot
// make a search loop.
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

}  // namespace densefold::detail
