#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "cli/command.hpp"
#include "densefold/events/filter.hpp"
#include "densefold/io/reader.hpp"

namespace densefold::cli {

using transform_step = std::function<events::transform(const events::transform& before)>;

/// What is to be done to the events, for convert and the tensor commands alike.
class filter_flags {
 public:
  flag_group flags();
  /// Those of them that look at one event alone.
  flag_group step_flags();
  flag_group awkward_input_flags(std::string heading);

  /// Whether some steps look at one event at a time.
  bool has_transform() const { return hot_rate_hz_ || !steps_.empty(); }
  /// Finding hot pixels takes a pass over `file`, which is then at its start again.
  events::transform transform_for(const context& ctx, io::reader& file, events::sensor_size sensor,
                                  events::convention whose) const;
  /// What the `step_flags` make of it.
  events::transform after_steps(events::transform chain) const;

  /// Whether some steps do not, and so need `filtered_events`.
  bool looks_at_other_events() const { return denoise_us || refractory_us || holds_all(); }
  bool needs_sensor() const { return denoise_us || refractory_us || has_transform(); }
  /// Whether events would land in the wrong place if the sensor's size were guessed too small.
  bool needs_true_size() const {
    return downsamples_to_a_size_ || steps_.contains(place::crop) ||
           steps_.contains(place::flip_x) || steps_.contains(place::flip_y);
  }
  bool holds_all() const { return sorts || reverses; }

  std::optional<std::int64_t> denoise_us;
  std::optional<std::int64_t> refractory_us;
  bool sorts = false;
  bool reverses = false;
  events::input_rules rules;
  std::string mask_path;

 private:
  enum class place : std::uint8_t { mask, crop, downsample, halve, flip_x, flip_y, flip_p };

  std::optional<double> hot_rate_hz_;
  bool downsamples_to_a_size_ = false;
  std::map<place, transform_step> steps_;
};

}  // namespace densefold::cli
