#pragma once

// Ways to get the caller's events, in any layout and types, into a form that vectors can load.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpu/accumulate/chunk.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::cpu {

/// A block of events in the types that the kernels take.
struct plain_columns {
  const std::int64_t* t = nullptr;
  const std::uint16_t* x = nullptr;
  const std::uint16_t* y = nullptr;
  const std::int8_t* p = nullptr;
  std::int32_t polarity_mask = -1;  ///< 0xFF if `p` is really unsigned.
};

/// Presents any block of events as plain columns. A column that is already plain is used in place,
/// and any other is copied. A value too large for the plain type becomes one that is also invalid.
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

/// The byte shuffles that turn a record of any layout into four 32-bit words: the two halves of the
/// time, then x in the low half and y in the high half, then the polarity in the top bytes. A
/// record is loaded in one or two *parts* of 16 bytes.
struct record_layout {
  static constexpr std::size_t part_bytes = 16;
  /// Records are taken in groups of this many.
  static constexpr std::size_t group = 8;

  struct alignas(part_bytes) part {
    /// For each byte of the words, its place in this part, or 0x80 if it is not here.
    std::array<std::uint8_t, part_bytes> shuffle;
    /// The bits that the words have no room for, or would misread. Ordinary events have none set.
    std::array<std::uint8_t, part_bytes> unusual_bits;
  };

  /// Returns nothing for columns, and for records whose fields do not lie within two parts.
  static std::optional<record_layout> of(const event_reader& events);

  /// How many of `size` records from `index` on can be loaded without passing the input's end.
  std::size_t loadable(std::uint64_t index, std::size_t size) const;

  std::array<part, 2> parts{};
  std::size_t num_parts = 1;
  int polarity_shift = 0;  ///< The arithmetic right shift that extracts the polarity.
  const std::byte* first = nullptr;
  std::size_t stride = 0;
  std::uint64_t num_loadable = 0;
};

}  // namespace densefold::detail::cpu
