#pragma once

// The two encodings inside an AEDAT 4 file: the XML that describes its streams, and the FlatBuffers
// of its header and packets.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/error.hpp"
#include "densefold/events/raw.hpp"
#include "densefold/events/view.hpp"
#include "io/read/input_file.hpp"

namespace densefold::detail {

/// The streams that an AEDAT 4 file describes in XML, and which of them are read.
struct aedat4_streams {
  enum class role : std::uint8_t { skipped, events, triggers };

  /// `choice` is the option `stream`. Throws `argument_error` if it fits no stream of events or
  /// several, and `data_error` if the description is damaged or has none.
  aedat4_streams(const input_file& file, std::string_view description, std::uint64_t offset,
                 std::string_view choice, std::vector<message>& warnings);

  std::map<std::int32_t, role> roles;  ///< By id.
  std::optional<events::sensor_size> sensor;
  /// The last row, if y counts from the bottom as it does in jAER's files.
  std::optional<std::uint16_t> bottom_row;
};

// The FlatBuffers of AEDAT 4. Each function takes one with its length in front, at an address that
// is a multiple of 4, and verifies all that it reads. It returns nothing for one that is damaged.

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
