#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "densefold/events/view.hpp"

#pragma GCC visibility push(default)
namespace densefold::io {

/// A label of Prophesee's data sets. `x` and `y` are its top left corner, in pixels.
struct box {
  bool operator==(const box&) const = default;

  std::int64_t t_us = 0;
  float x = 0;
  float y = 0;
  float w = 0;
  float h = 0;
  std::uint32_t class_id = 0;
  float class_confidence = 1;
  std::uint32_t track_id = 0;
};

/// The rules by which RVT keeps boxes.
enum class box_filter : std::uint8_t {
  rvt_gen1,  ///< Sides of at least 10 pixels, and a diagonal of at least 30.
  rvt_gen4,  ///< Classes 0, 1 and 2, with sides of at least 5 pixels.
};

struct box_filter_options {
  std::optional<events::sensor_size> sensor{};  ///< By default 304×240 or 1280×720.
  bool training = false;  ///< Also drops boxes wider than nine tenths of the sensor.
};

/// Cuts each box to [0, width - 1] × [0, height - 1], and returns those that then pass the filter,
/// in order of time. Throws `data_error`, which names the box, if a coordinate is not finite or a
/// time is past ±2^53.
std::vector<box> filter_boxes(std::span<const box> boxes, box_filter filter,
                              const box_filter_options& options = {});

}  // namespace densefold::io
#pragma GCC visibility pop
