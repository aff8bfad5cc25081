#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/events/stage_kernels.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {

/// Presents any block of events as plain columns: in place where a column already is one, and
/// otherwise as a copy, in which a value too large for its type is clamped to one that is as wrong.
class column_block {
 public:
  plain_columns load(const event_reader& events, events::sensor_size sensor, std::uint64_t first,
                     std::size_t size);

 private:
  alignas(64) std::int64_t t_[block_events];
  std::uint16_t x_[block_events];
  std::uint16_t y_[block_events];
  std::int8_t p_[block_events];
};

}  // namespace densefold::detail::cpu
