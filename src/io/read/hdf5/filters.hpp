#pragma once

// Undoes HDF5's filters without libhdf5, so that no plug-in is needed and threads can run in
// parallel.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/error.hpp"

namespace densefold::detail {

/// A reusable buffer, which is not initialised.
class scratch_bytes {
 public:
  /// If it has to grow, only the first `kept` bytes keep their values.
  std::span<char> take(std::size_t size, std::size_t kept = 0) {
    if (size > capacity_) {
      auto larger = std::make_unique_for_overwrite<char[]>(size + size / 2);
      if (kept > 0) std::memcpy(larger.get(), data(), kept);
      bytes_ = std::move(larger);
      capacity_ = size + size / 2;
    }
    return {data(), size};
  }

  char* data() const { return bytes_.get(); }

 private:
  std::unique_ptr<char[]> bytes_;
  std::size_t capacity_ = 0;
};

/// What is wrong with a chunk, as in "fails its checksum". The caller catches it, and adds the
/// chunk's position.
struct damaged_chunk : error {
  using error::error;
};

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

/// One chunk of ECF, Prophesee's compression of events in HDF5, once it is decoded.
struct ecf_events {
  static constexpr std::size_t capacity = 65535;
  /// Runs are written in whole vectors, which may pass their end.
  static constexpr std::size_t room = capacity + 129;

  std::size_t count;
  std::int64_t t[room];
  std::uint16_t x[room];
  std::uint16_t y[room];
  std::int8_t p[room];
};

/// Throws `damaged_chunk`. The times come first in a chunk, so they can be decoded alone.
void decode_ecf(std::string_view chunk, bool wants_only_times, ecf_events& out);

}  // namespace densefold::detail
