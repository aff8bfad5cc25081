#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/error.hpp"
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

}  // namespace densefold::detail
