#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/read/hdf5/scratch_bytes.hpp"

// Undoes HDF5's filters without libhdf5, so that no plug-in is needed and threads can run in
// parallel.
namespace densefold::detail {

/// The numbers are those registered with The HDF Group.
enum class filter_id : int {
  gzip = 1,
  shuffle = 2,
  fletcher32 = 3,
  szip = 4,
  nbit = 5,
  scale_offset = 6,
  lzf = 32000,
  blosc = 32001,
  lz4 = 32004,
  zstd = 32015,
  ecf = 36559,
};

struct chunk_filter {
  filter_id id{};
  std::vector<std::uint32_t> parameters{};
  std::string name{};
};

/// Whether `undo_filters` supports the filter.
bool can_undo(const chunk_filter& filter);

/// Returns the `size` bytes that `stored` was made from. They are in `stored` or in `scratch`. Bit
/// i of `skipped` says that filter i was not applied. Throws `damaged_chunk`.
std::string_view undo_filters(std::span<const chunk_filter> filters, std::uint32_t skipped,
                              std::string_view stored, std::size_t size,
                              std::array<scratch_bytes, 2>& scratch);

/// What the filter Fletcher-32 appends to `data`, in little-endian order.
std::uint32_t fletcher32(std::string_view data);

}  // namespace densefold::detail
