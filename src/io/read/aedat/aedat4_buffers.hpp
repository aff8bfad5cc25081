#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "densefold/events/raw.hpp"

// The FlatBuffers of AEDAT 4. Each function takes one with its length in front, at an address that
// is a multiple of 4, and verifies all that it reads. It returns nothing for one that is damaged.
namespace densefold::detail {

struct aedat4_header {
  std::int32_t compression = 0;
  std::int64_t table_offset = -1;  ///< Of the table of packets, or negative if there is none.
  std::string_view description;    ///< XML.
};

struct aedat4_event {
  std::int64_t t;
  std::uint16_t x;
  std::uint16_t y;
  std::uint8_t is_on;
};
static_assert(sizeof(aedat4_event) == 16);

std::optional<aedat4_header> aedat4_header_in(std::string_view buffer);

/// The bytes of whole `aedat4_event`s. If the buffer `is_cut`, only the events before the cut.
std::optional<std::string_view> aedat4_events_in(std::string_view buffer, bool is_cut);

/// The edges of the external input, as channel 0, and of the camera's generator, as channel 1.
std::optional<std::vector<events::trigger>> aedat4_triggers_in(std::string_view buffer);

bool is_aedat4_table(std::string_view buffer);

}  // namespace densefold::detail
