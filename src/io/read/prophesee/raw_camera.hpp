#pragma once

#include <optional>
#include <string>
#include <vector>

#include "densefold/error.hpp"
#include "densefold/events/view.hpp"
#include "io/read/prophesee/prophesee_header.hpp"

// What a RAW file's header says about the camera that wrote it.
namespace densefold::detail {

/// As the format line spells it: "EVT2", "EVT21", "EVT3" and so on. Empty if nothing tells.
std::string raw_encoding(const prophesee_header& header);

/// "little" or "legacy", unless the header says something else. If it says nothing at all, the
/// first `words` tell.
std::string_view evt21_word_order(const prophesee_header& header, std::string_view words);

/// The sensor's size, from the first of these that gives it: the format line, the geometry line,
/// the system's number, the names of the plugin and the sensor. Lines that make no sense, or that
/// disagree, add to `warnings`.
std::optional<events::sensor_size> raw_sensor(const prophesee_header& header,
                                              std::vector<message>& warnings);

}  // namespace densefold::detail
