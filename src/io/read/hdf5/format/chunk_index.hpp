#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "io/read/hdf5/format/datatype.hpp"
#include "io/read/hdf5/format/trees_and_heaps.hpp"

namespace densefold::detail {

struct stored_chunk {
  std::uint64_t file_offset = 0;
  std::uint64_t size_bytes = 0;
  std::uint32_t skipped_filters = 0;  ///< Bit i says that filter i was not applied.
};

/// Finds the chunks of a dataset. Threads may do so at the same time, each with its own cache.
class chunk_index {
 public:
  /// `layout` is the dataset's layout message, after its version and its class.
  chunk_index(hdf5_cursor layout, unsigned version, const hdf5_space& space,
              std::size_t element_bytes, bool has_filters);

  const std::vector<std::uint64_t>& chunk_shape() const { return chunk_shape_; }
  /// The size of a chunk before any filter. It is below 2^60.
  std::uint64_t chunk_bytes() const { return chunk_bytes_; }
  /// The chunk whose first element is at `corner`. Nothing if it was never written.
  std::optional<stored_chunk> locate(std::span<const std::uint64_t> corner,
                                     block_cache& blocks) const;

 private:
  enum class kind : std::uint8_t { tree1, single, implicit, fixed_array, extensible_array, tree2 };
  using corner_span = std::span<const std::uint64_t>;

  void take_chunk_shape(hdf5_cursor& layout, std::size_t count, std::size_t width,
                        std::size_t element_bytes);
  void take_newer_layout(hdf5_cursor& layout, std::size_t element_bytes);
  std::uint64_t number_of(corner_span corner) const;
  std::optional<stored_chunk> look_up(corner_span corner, block_cache& blocks) const;
  std::optional<stored_chunk> in_tree1(corner_span corner, block_cache& blocks) const;
  std::optional<stored_chunk> in_tree2(const btree2& tree, corner_span corner,
                                       block_cache& blocks) const;
  std::optional<stored_chunk> described_by(std::optional<hdf5_cursor> entry) const;

  const hdf5_file* file_;
  hdf5_space space_;
  bool has_filters_;
  bool filters_partial_chunks_ = true;
  std::vector<std::uint64_t> chunk_shape_;
  std::uint64_t chunk_bytes_ = 0;
  kind kind_ = kind::tree1;
  std::uint64_t address_ = no_address;
  stored_chunk single_{};
  std::optional<btree2> tree2_;
};

}  // namespace densefold::detail
