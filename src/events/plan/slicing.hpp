#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "dispatch/operations/slicing.hpp"

namespace densefold::detail {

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

  /// The same in the seam's terms, with its list apart.
  /// @{
  slice_rule rule() const {
    return {mode,
            convention,
            number,
            window_us,
            overlap,
            start_us.value_or(no_time),
            end_us.value_or(no_time),
            keep_partial.value_or(convention != events::convention::tonic),
            includes_end};
  }
  time_list times() const {
    if (list.empty()) return {times_us.data(), times_us.size()};
    return {&list.front().begin, 2 * list.size()};
  }
  /// @}

  /// The times that the caller asked for, from the earliest slice to the latest. A side that the
  /// caller left open is at the limit of int64.
  interval asked_times() const;
  /// No slice has an event outside these times.
  interval needed_times() const;
};

inline constexpr interval all_times{INT64_MIN, INT64_MAX};

/// These throw `argument_error` for an option that is out of range.
void validate_range(std::string_view call, std::string_view name, std::int64_t value,
                    std::int64_t least, std::int64_t greatest, std::string_view owner = {});
void validate_time(std::string_view call, const char* name, std::int64_t time_us);

/// These throw `argument_error` for a slicing that no stream could satisfy.
void validate(std::string_view call, const slicing& rule);
void validate_listed(std::string_view call, const slicing& rule, bool has_step);

}  // namespace densefold::detail
