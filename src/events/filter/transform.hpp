#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "densefold/events/transform.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/remap.hpp"

namespace densefold::detail {

/// A transform's whole chain of steps, as lookup tables. It is exported for the pipeline.
struct __attribute__((visibility("default"))) transform_tables {
  events::sensor_size sensor;
  detail::remap remap;
  std::vector<std::int32_t> table;

  /// Empty for the default transform.
  static const transform_tables& of(const events::transform& transform);
  static events::transform wrap(transform_tables tables);

  /// A transform that drops these sensor pixels and then applies `steps`, which may be the default.
  static events::transform dropping_first(std::span<const events::pixel> pixels,
                                          events::sensor_size sensor,
                                          const events::transform& steps);

  buffer table_buffer() const { return to_read(table.data(), table.size() * sizeof table[0]); }
};

/// Throws unless a sensor is within the limits.
void validate(std::string_view call, events::sensor_size sensor);

/// Validates and returns a call's sensor: `given`, or the transform's input size if that is 0×0.
events::sensor_size sensor_for(std::string_view call, events::sensor_size given,
                               const events::transform& transform);

}  // namespace densefold::detail
