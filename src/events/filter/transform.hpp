#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "densefold/events/transform.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/remap.hpp"

namespace densefold::detail {

/// What a chain of a transform's steps comes to. It is exported for the pipeline.
struct __attribute__((visibility("default"))) transform_tables {
  events::sensor_size sensor;
  detail::remap remap;
  std::vector<std::int32_t> table;

  /// Empty for the default transform.
  static const transform_tables& of(const events::transform& transform);
  static events::transform wrap(transform_tables tables);

  /// `steps`, which may be the default transform, after dropping some of the sensor's own pixels.
  static events::transform dropping_first(std::span<const events::pixel> pixels,
                                          events::sensor_size sensor,
                                          const events::transform& steps);

  buffer table_buffer() const { return to_read(table.data(), table.size() * sizeof table[0]); }
};

/// Throws unless a sensor is within the limits.
void validate(std::string_view call, events::sensor_size sensor);

/// The sensor of a call that has a transform: that given, or else the transform's. Validated.
events::sensor_size sensor_for(std::string_view call, events::sensor_size given,
                               const events::transform& transform);

}  // namespace densefold::detail
