#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// ECF, Prophesee's compression of events in HDF5.
namespace densefold::detail {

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
