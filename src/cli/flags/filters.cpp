#include "cli/flags/filters.hpp"

#include "base/choice_names.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/values.hpp"
#include "densefold/io/array.hpp"

namespace densefold::cli {
namespace {

transform_step mask_step(std::string_view path) {
  const io::array file = io::read_array(guarded_input(path));
  std::vector<std::uint8_t> is_kept;
  is_kept.reserve(file.values.size());
  for (const double value : file.values) is_kept.push_back(value != 0 ? 1 : 0);
  return [shape = file.shape, is_kept](const events::transform& before) {
    if (const extents expected{before.output_size().height, before.output_size().width};
        shape != expected) {
      detail::fail<data_error>("the array of --mask is ", to_string(shape),
                               "; the sensor calls for ", to_string(expected));
    }
    return before.mask(is_kept);
  };
}

transform_step crop_step(std::string_view text) {
  return [region = parse_region(text)](const events::transform& before) {
    return region.corner ? before.crop(*region.corner, region.size)
                         : before.center_crop(region.size);
  };
}

bool is_a_size(std::string_view text) { return text.find_first_of("xX") != text.npos; }

transform_step downsample_step(std::string_view text) {
  if (is_a_size(text)) {
    return [size = parse_sensor(text)](const auto& before) { return before.downsample(size); };
  }
  const double factor = parse_number(text);
  if (!(factor > 0 && factor <= 1)) reject(text, "a size, or a factor above 0 and at most 1");
  return [factor](const auto& before) { return before.downsample(factor, factor); };
}

}  // namespace

flag_group filter_flags::flags() {
  using events::transform;
  const auto step = [this](place at, transform (transform::*take)() const) {
    return [=, this](auto) { steps_[at] = take; };
  };
  return {
      "Filters, taken in this order",
      {{"--denoise", "DURATION", "Keep an event if a pixel beside it had one this recently",
        [this](auto text) { chosen.denoise_us = parse_period_us(text); }},
       {"--refractory", "DURATION", "Drop an event if its own pixel had one this recently",
        [this](auto text) { chosen.refractory_us = parse_period_us(text); }},
       {"--hot-pixels", "RATE", "Drop the pixels that fire faster over the whole file, as in 2kHz",
        [this](auto text) { chosen.hot_pixel_hz = parse_rate_hz(text); }},
       {"--mask", "PATH",
        "A (height, width) array, as .npy, HDF5 or text: drop the pixels that are 0",
        [this](auto text) { steps_[place::mask] = mask_step(mask_path = text); }},
       {"--crop", "WxH[+X+Y]", "Keep this region, by default in the middle",
        [this](auto text) { steps_[place::crop] = crop_step(text); }},
       {"--downsample", "WxH|FACTOR", "Merge pixels, to this size or by a factor such as 0.5",
        [this](auto text) {
          steps_[place::downsample] = downsample_step(text);
          downsamples_to_a_size_ = is_a_size(text);
        }},
       {"--halve", "", "Keep the pixels whose x and y are odd, as RVT does",
        step(place::halve, &transform::halve)},
       {"--flip-left-right", "", "Mirror x", step(place::flip_x, &transform::flip_left_right)},
       {"--flip-up-down", "", "Mirror y", step(place::flip_y, &transform::flip_up_down)},
       {"--flip-polarity", "", "Swap ON and OFF", step(place::flip_p, &transform::flip_polarity)},
       {"--reverse-time", "", "Run backwards, from time 0. This holds all events in memory",
        [this](auto) { chosen.reverse_time = true; }}}};
}

flag_group filter_flags::awkward_input_flags(std::string heading) {
  using events::on_time_jump;
  return {
      std::move(heading),
      {{"--outside-sensor", "ACTION", "For events outside the sensor: drop or error [drop]",
        [this](auto text) {
          rules.outside_sensor = detail::named<events::on_outside_sensor>(text);
        }},
       {"--max-backstep", "DURATION",
        "An event that steps back this far lands by its own time; or none [10ms; for rvt, none]",
        [this](auto text) { rules.max_backstep_us = parse_limit_us(text); }},
       {"--time-jump", "ACTION",
        "For a longer step back: error, drop, restart (the clock was reset) or sort [error]",
        [this](auto text) {
          chosen.sort = text == "sort";
          rules.time_jump = parse_choice<on_time_jump>(text, {{"error", on_time_jump::error},
                                                              {"drop", on_time_jump::drop},
                                                              {"restart", on_time_jump::restart},
                                                              {"sort", on_time_jump::error}});
        }},
       {"--max-gap", "DURATION", "A longer step forward is an error; or none [1h]",
        [this](auto text) { rules.max_gap_us = parse_limit_us(text); }}}};
}

events::transform filter_flags::transform_for(events::sensor_size sensor) const {
  if (!has_transform()) return {};
  events::transform chain(sensor);
  for (const auto& [at, take] : steps_) chain = take(chain);
  return chain;
}

}  // namespace densefold::cli
