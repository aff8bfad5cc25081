#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "dispatch/backend.hpp"
#include "events/plan/slice_grid.hpp"

namespace densefold::detail {

/// Up to here a double holds every whole number.
inline constexpr std::int64_t max_window_length = std::int64_t{1} << 53;

enum class slicing_mode : std::uint8_t {
  time_bins,      ///< `number` bins of equal duration.
  count_bins,     ///< `number` bins of equally many events.
  voxel_bins,     ///< The times between `number` bin centres.
  doubling_bins,  ///< `number` bins, each as long as all before it.
  whole_span,
  time_window,   ///< Windows of `window_us`, one after another.
  count,         ///< Windows of `number` events, one after another.
  time_list,     ///< From each of `times_us` to the next.
  time_before,   ///< The `window_us` before each of `times_us`.
  count_before,  ///< The `number` events before each of `times_us`.
  listed,        ///< The windows in `list`.
};

/// Which events go to which output. Every public way to ask for windows or bins becomes one of
/// these. A recipe has one for its bins, and may have another for the windows that they divide.
struct slicing {
  slicing_mode mode = slicing_mode::time_bins;
  events::convention convention = events::convention::densefold;
  std::int64_t number = 0;
  double window_us = 0;
  std::span<const std::int64_t> times_us{};
  std::span<const interval> list{};
  double overlap = 0;
  std::optional<bool> keep_partial{};
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  bool includes_end = false;  ///< Whether a window takes the events at its very end, as RVT's do.

  /// Unset if `wanted` asks for no windows. `span` gives the caller's start, end and convention.
  static std::optional<slicing> of_windows(std::string_view call, const events::windowing& wanted,
                                           const slicing& span);

  /// Whether the edges of the slices are times or event indices.
  slice_axis axis() const {
    const bool by_count = mode == slicing_mode::count || mode == slicing_mode::count_bins;
    return by_count ? slice_axis::index : slice_axis::time;
  }

  /// Whether the caller has placed each window. They may then overlap, and be in any order.
  bool is_listed() const { return mode >= slicing_mode::time_before; }

  /// The times that the caller asked for, from the earliest slice to the latest. A side that the
  /// caller left open is at the limit of int64.
  interval asked_times() const;
  /// No slice has an event outside these times.
  interval needed_times() const;

  /// If the caller left out the start or the end, finding it takes an extra pass over the events.
  input_need need() const {
    const bool has_span = axis() == slice_axis::index || is_listed() || (start_us && end_us);
    return has_span ? input_need::one_pass : input_need::two_passes;
  }

  /// Whether even the first slice depends on where the stream ends.
  bool divides_whole() const { return mode <= slicing_mode::whole_span; }

  bool keeps_partial() const {
    return keep_partial.value_or(convention != events::convention::tonic);
  }
};

inline constexpr interval all_times{INT64_MIN, INT64_MAX};

/// The span and the number of a stream's events, as far as they are known.
struct stream_summary {
  std::optional<interval> times{};  ///< From the first time to just past the latest.
  std::uint64_t count = 0;
};

/// These throw `argument_error` for an option that is out of range.
void validate_range(std::string_view call, std::string_view name, std::int64_t value,
                    std::int64_t least, std::int64_t greatest, std::string_view owner = {});
void validate_time(std::string_view call, const char* name, std::int64_t time_us);

/// Throws `argument_error` for a slicing that no stream could satisfy.
void validate(std::string_view call, const slicing& rule);

/// Costs the same however many slices there are. A size of 2^40 or more is only an estimate.
slice_grid plan_slices(const slicing& rule, const stream_summary& events);

/// `estimate` as a number of slices: at least 1, and safe to convert.
std::uint64_t to_slice_count(double estimate);

}  // namespace densefold::detail
