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
  time_bins,
  time_window,
  time_list,
  count,
  count_bins,
  voxel_bins,
  doubling_bins,
  whole_span,
};

/// Which events go to which output, as the caller asked.
struct slicing {
  slicing_mode mode = slicing_mode::time_bins;
  events::convention convention = events::convention::densefold;
  std::int64_t number = 0;  ///< Of bins, or with `count` of events.
  double window_us = 0;
  std::span<const std::int64_t> times_us{};
  double overlap = 0;
  std::optional<bool> keep_partial{};
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};

  slice_axis axis() const {
    const bool by_count = mode == slicing_mode::count || mode == slicing_mode::count_bins;
    return by_count ? slice_axis::index : slice_axis::time;
  }

  /// Times that the caller left out take a pass of their own.
  input_need need() const {
    const bool has_span = axis() == slice_axis::index || (start_us && end_us);
    return has_span ? input_need::one_pass : input_need::two_passes;
  }

  /// Whether even the first slice depends on where the stream ends.
  bool divides_whole() const {
    return mode != slicing_mode::time_window && mode != slicing_mode::time_list &&
           mode != slicing_mode::count;
  }

  bool keeps_partial() const {
    return keep_partial.value_or(convention != events::convention::tonic);
  }
};

/// What is known of the events.
struct stream_figures {
  std::optional<interval> times{};  ///< From the first to just past the latest.
  std::uint64_t count = 0;
};

/// What is to be sliced: the caller's start and end, or else the stream's.
struct stream_extent {
  std::int64_t start_us = 0;
  std::int64_t end_us = 0;
  std::int64_t count = 0;

  std::int64_t span_us() const { return end_us - start_us; }
};

/// These throw `argument_error` for an option that is out of range.
void validate_range(std::string_view call, std::string_view name, std::int64_t value,
                    std::int64_t least, std::int64_t greatest);
void validate_time(std::string_view call, std::string_view name, std::int64_t time_us);

/// Throws `argument_error` for a slicing that no stream could satisfy.
void validate(std::string_view call, const slicing& rule);

/// Costs the same however many slices there are. A size of 2^40 or more is only an estimate.
slice_grid plan_slices(const slicing& rule, const stream_figures& events);

/// Nothing where tonic's slices would all be empty, which is a defect: ours then apply.
std::optional<slice_grid> plan_tonic_slices(const slicing& rule, const stream_extent& stream);

/// `estimate` as a number of slices: at least 1, and safe to convert.
std::uint64_t to_slice_count(double estimate);

}  // namespace densefold::detail
