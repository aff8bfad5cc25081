#pragma once

#include <optional>
#include <string>
#include <vector>

#include "densefold/events/stream.hpp"

namespace densefold::cli {

/// Tells the user what a stream made of the events.
struct tensor_report {
  events::sensor_size sensor{};
  std::optional<std::vector<interval>> windows{};  ///< Kept only if it is set at the start.
  extents window_shape{};
  dtype type = dtype::int16;
  events::stream_report call{};
  bool has_read_all = true;

  void note(const events::window& written);
  extents shape() const;

  /// A warning, with its count, for each way in which events were dropped, repaired or clipped.
  void warn_of_losses(std::string_view prefix) const;
  std::string summary() const;
  std::string to_json() const;
};

/// The part of those warnings that filters share.
void warn_of_repairs(const event_tally& tally, events::sensor_size sensor,
                     std::string_view prefix = {});

}  // namespace densefold::cli
