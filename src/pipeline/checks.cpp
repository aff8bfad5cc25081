#include "pipeline/checks.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "densefold/events/filter.hpp"
#include "events/representations/descriptor.hpp"

namespace densefold::detail {

void check_options(const context& ctx, events::representation what,
                   const io::event_filters& filters,
                   std::optional<events::sensor_size> sensor) try {
  const auto shared = shared_in(what);
  shared.sensor = sensor.value_or(events::sensor_size{1, 1});
  events::open_stream(ctx, what).end_preview();
  // The filters are made only for the checks in their constructor.
  const events::chunk_filter denoising({.sensor = shared.sensor, .denoise_us = filters.denoise_us});
  const events::chunk_filter refractory(
      {.sensor = shared.sensor, .refractory_us = filters.refractory_us});
  if (!(filters.hot_pixel_hz.value_or(1) > 0)) {
    fail<argument_error>(setting("hot_pixel_hz", filters.hot_pixel_hz.value_or(1)),
                         "; expected above 0");
  }
} catch (const backend_error&) {
  throw;
} catch (const error& wrong) {  // With no events yet, only the options can be at fault.
  throw argument_error(wrong.message());
}

std::vector<float> pixel_map(const io::array& map, events::sensor_size sensor,
                             const message& whose) {
  if (const extents expected{sensor.height, sensor.width, 2}; map.shape != expected) {
    fail<data_error>(whose, " ", to_string(map.shape), "; the sensor calls for ",
                     to_string(expected));
  }
  return {map.values.begin(), map.values.end()};
}

output_limits::output_limits(const events::stream& source, std::uint64_t max_windows,
                             std::optional<std::uint64_t> max_bytes, std::uint64_t input_bytes)
    : window_bytes_(std::max<std::uint64_t>(
          source.window_shape().num_elements() * size_of(source.dtype()), 1)),
      max_windows_(max_windows) {
  constexpr std::uint64_t plausible_growth = 100;
  max_bytes_ = max_bytes.value_or(
      std::max(context_options{}.max_output_bytes, plausible_growth * input_bytes));
}

void output_limits::check(std::uint64_t num_windows, bool is_exact) const {
  const char* const at_least = is_exact ? "" : "at least ";
  if (num_windows > max_windows_) {
    fail<limit_error>("there would be ", at_least, num_windows,
                      " windows or bins, past the limit of ", max_windows_,
                      "; ask for fewer, or raise ", option("max_windows"));
  }
  if (num_windows > max_bytes_ / window_bytes_) {
    fail<limit_error>("the output would take ", at_least,
                      static_cast<double>(num_windows) * static_cast<double>(window_bytes_),
                      " bytes, past the limit of ", max_bytes_, "; ask for less, or raise ",
                      option("max_output_bytes"));
  }
}

bool output_limits::is_worth_counting(std::uint64_t num_windows, const io::progress& read) const {
  if (!read.total_bytes) return false;
  const std::uint64_t input_bytes = *read.total_bytes;
  // The first block of a long file says little of the rest, so up to 1% of the limit is written
  // first.
  const std::uint64_t grace_bytes =
      input_bytes > io::reader::default_raw_bytes ? max_bytes_ / 128 : 1 << 20;
  if (num_windows * window_bytes_ <= std::max(2 * input_bytes, grace_bytes)) return false;
  const double share_read = static_cast<double>(read.done_bytes) / static_cast<double>(input_bytes);
  const std::uint64_t most_windows = std::min(max_windows_, max_bytes_ / window_bytes_);
  return static_cast<double>(num_windows) > share_read * static_cast<double>(most_windows);
}

std::vector<message> describe_repairs(const event_tally& tally, events::sensor_size sensor) {
  std::vector<message> sentences;
  const auto tell = [&](std::string_view verb, std::uint64_t count, const auto&... rest) {
    if (count > 0) sentences.push_back(compose(verb, " ", counted(count, "event"), " ", rest...));
  };
  tell("dropped", tally.outside_sensor, "outside the ", sensor.width, "x", sensor.height,
       " sensor");
  tell("read", tally.odd_polarity, "with a polarity other than -1, 0 or 1 as ON if positive");
  tell("held", tally.time_held, "that stepped back in time at a later time");
  tell("dropped", tally.time_dropped, "that jumped back in time by more than ",
       option("max_backstep_us"));
  tell("left out", tally.saturated, "where a count saturates; ", the_option("dtype"),
       " has wider types");
  if (tally.clock_restarts > 0) {
    sentences.emplace_back("shifted later events past " +
                           counted(tally.clock_restarts, "clock restart"));
  }
  return sentences;
}

}  // namespace densefold::detail
