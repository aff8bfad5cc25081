#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "cli/command.hpp"
#include "densefold/io/window_reader.hpp"

namespace densefold::cli {

using transform_step = std::function<events::transform(const events::transform& before)>;

/// What is to be done to the events, for convert, preprocess and the tensor commands alike.
class filter_flags {
 public:
  flag_group flags();
  flag_group awkward_input_flags(std::string heading);

  /// The steps that look at one event alone, for a sensor of this size.
  events::transform transform_for(events::sensor_size sensor) const;
  bool has_transform() const { return !steps_.empty(); }
  bool needs_sensor() const {
    return chosen.denoise_us || chosen.refractory_us || chosen.hot_pixel_hz || has_transform();
  }
  /// Whether events would land in the wrong place if the sensor's size were guessed too small.
  bool needs_true_size() const {
    return downsamples_to_a_size_ || steps_.contains(place::crop) ||
           steps_.contains(place::flip_x) || steps_.contains(place::flip_y);
  }

  io::event_filters chosen;
  events::input_rules rules;
  std::string mask_path;

 private:
  /// In the order in which the steps are taken, whatever the order of their flags.
  enum class place : std::uint8_t { mask, crop, downsample, halve, flip_x, flip_y, flip_p };

  bool downsamples_to_a_size_ = false;
  std::map<place, transform_step> steps_;
};

}  // namespace densefold::cli
