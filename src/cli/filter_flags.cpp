#include "cli/filter_flags.hpp"

#include "base/wording.hpp"
#include "cli/output_path.hpp"
#include "cli/progress_bar.hpp"
#include "cli/recording_input.hpp"
#include "cli/values.hpp"
#include "densefold/events/frames.hpp"
#include "densefold/events/hot_pixels.hpp"
#include "densefold/io/array.hpp"
#include "dispatch/operations/accumulate.hpp"
#include "events/choice_names.hpp"
#include "events/filter/hot_pixels.hpp"

namespace densefold::cli {
namespace {

/// As `events::find_hot_pixels`, which would need all the events at once.
std::vector<events::pixel> hot_pixels_in(const context& ctx, io::reader& file,
                                         const events::hot_pixel_options& options) {
  progress_bar bar;
  const auto show = [&](io::progress now) {
    now.is_preview = true;
    bar.show(now);
  };
  file.make_rewindable();
  io::window_reader pass(file,
                         events::stream_frames(ctx, {.sensor = options.sensor,
                                                     .count = std::int64_t{1} << 53,
                                                     .merge_polarities = true,
                                                     .dtype = dtype::uint32,
                                                     .rules = options.rules}),
                         {.on_progress = show});
  std::vector<events::pixel> hot;
  for (const events::window& all : pass) {
    const interval times = pass.stream().report().times.value_or(interval{0, 1});
    hot = detail::hot_pixels_in(
        {static_cast<const std::uint32_t*>(all.values.data), all.values.shape.num_elements()},
        options.sensor.width, times.end - 1 - times.begin, options.max_rate_hz);
  }
  file.rewind();
  return hot;
}

std::int64_t parse_period_us(std::string_view text) {
  const std::int64_t period = parse_time_us(text);
  if (period <= 0) reject(text, "a duration above 0");
  return period;
}

transform_step mask_step(std::string_view path) {
  const io::array file = io::read_array(guarded_input(path));
  std::vector<std::uint8_t> is_kept;
  is_kept.reserve(file.values.size());
  for (const double value : file.values) is_kept.push_back(value != 0 ? 1 : 0);
  return [shape = file.shape, is_kept](const events::transform& before) {
    require_shape("--mask", shape, {before.output_size().height, before.output_size().width});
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
  flag_group all = step_flags();
  all.flags.insert(
      all.flags.begin(),
      {{"--denoise", "DURATION", "Keep an event if a pixel beside it had one this recently",
        [this](auto text) { denoise_us = parse_period_us(text); }},
       {"--refractory", "DURATION", "Drop an event if its own pixel had one this recently",
        [this](auto text) { refractory_us = parse_period_us(text); }},
       {"--hot-pixels", "RATE", "Drop the pixels that fire faster over the whole file, as in 2kHz",
        [this](auto text) { hot_rate_hz_ = parse_rate_hz(text); }}});
  all.flags.push_back({"--reverse-time", "",
                       "Run backwards, from time 0. This holds all events in memory",
                       [this](auto) { reverses = true; }});
  return all;
}

flag_group filter_flags::step_flags() {
  using events::transform;
  const auto step = [this](place at, transform (transform::*take)() const) {
    return [=, this](auto) { steps_[at] = take; };
  };
  return {
      "Filters, taken in this order",
      {{"--mask", "PATH",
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
       {"--flip-polarity", "", "Swap ON and OFF", step(place::flip_p, &transform::flip_polarity)}}};
}

flag_group filter_flags::awkward_input_flags(std::string heading) {
  using events::on_time_jump;
  return {std::move(heading),
          {{"--outside-sensor", "ACTION", "For events outside the sensor: drop or error [drop]",
            [this](auto text) {
              rules.outside_sensor = detail::named<events::on_outside_sensor>(text);
            }},
           {"--max-backstep", "DURATION",
            "Hold a time that steps back this far at the latest so far; or none [10ms]",
            [this](auto text) { rules.max_backstep_us = parse_limit_us(text); }},
           {"--time-jump", "ACTION",
            "For a longer step back: error, drop, restart (the clock was reset) or sort [error]",
            [this](auto text) {
              sorts = text == "sort";
              rules.time_jump =
                  parse_choice<on_time_jump>(text, {{"error", on_time_jump::error},
                                                    {"drop", on_time_jump::drop},
                                                    {"restart", on_time_jump::restart},
                                                    {"sort", on_time_jump::error}});
            }},
           {"--max-gap", "DURATION", "A longer step forward is an error; or none [1h]",
            [this](auto text) { rules.max_gap_us = parse_limit_us(text); }}}};
}

events::transform filter_flags::transform_for(const context& ctx, io::reader& file,
                                              events::sensor_size sensor,
                                              events::convention whose) const {
  if (!has_transform()) return {};
  events::transform chain(sensor);
  if (hot_rate_hz_) {
    events::input_rules counting = rules;
    counting.max_backstep_us =
        sorts ? events::no_limit : detail::settled(rules, whose).max_backstep_us;
    const auto hot = hot_pixels_in(ctx, file, {sensor, *hot_rate_hz_, counting});
    if (!hot.empty()) warn("dropping the events of " + detail::counted(hot.size(), "hot pixel"));
    chain = chain.drop(hot);
  }
  return after_steps(chain);
}

events::transform filter_flags::after_steps(events::transform chain) const {
  for (const auto& [at, take] : steps_) chain = take(chain);
  return chain;
}

}  // namespace densefold::cli
