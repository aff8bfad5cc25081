// tonic's slices, with the quirks that ordinary data meets and without the plain defects.

#include <algorithm>
#include <cmath>

#include "events/slicing.hpp"

namespace densefold::detail {
namespace {

/// One window, and another for each stride that `length` leaves beyond it.
std::uint64_t count_strides(double length, double width, double stride, bool keep_partial) {
  double strides = (length - width) / stride;
  // A width of length / 20 must give 20 windows, however that division was rounded.
  const bool is_exact = width == std::floor(width) && stride == std::floor(stride);
  if (!is_exact && std::abs(strides - std::round(strides)) <= 0x1p-50 * length / stride) {
    strides = std::round(strides);
  }
  return to_slice_count((keep_partial ? std::ceil(strides) : std::floor(strides)) + 1);
}

}  // namespace

std::optional<slice_grid> plan_tonic_slices(const slicing& rule, const stream_extent& stream) {
  const auto bins = static_cast<std::uint64_t>(rule.number);
  switch (rule.mode) {
    case slicing_mode::time_window: {
      const double stride = rule.window_us - rule.overlap;
      return slice_grid{sliding_windows{stream.start_us, stride, rule.window_us, true},
                        count_strides(static_cast<double>(stream.span_us()), rule.window_us, stride,
                                      rule.keeps_partial())};
    }
    case slicing_mode::time_bins: {
      const std::int64_t share = stream.span_us() / rule.number;
      if (share == 0) return std::nullopt;
      const double width = static_cast<double>(share) * (1 + rule.overlap);
      return slice_grid{sliding_windows{stream.start_us, width * (1 - rule.overlap), width, true},
                        bins, rule.end_us ? stream.end_us + 1 : INT64_MAX};
    }
    case slicing_mode::count: {
      const std::int64_t width = std::min(rule.number, stream.count);
      const double stride = static_cast<double>(rule.number) - rule.overlap;
      return slice_grid{event_runs{stride, width},
                        count_strides(static_cast<double>(stream.count), static_cast<double>(width),
                                      stride, rule.keeps_partial()),
                        stream.count};
    }
    case slicing_mode::count_bins: {
      const std::int64_t share = stream.count / rule.number;
      if (share == 0) return std::nullopt;
      const double width = std::trunc(static_cast<double>(share) * (1 + rule.overlap));
      return slice_grid{
          event_runs{std::trunc(width * (1 - rule.overlap)), static_cast<std::int64_t>(width)},
          bins, stream.count};
    }
    case slicing_mode::time_list:
    case slicing_mode::whole_span:
    case slicing_mode::doubling_bins: return std::nullopt;
    case slicing_mode::voxel_bins: break;
  }
  const voxel_steps steps{stream.start_us, std::max<std::int64_t>(stream.span_us(), 1),
                          rule.number};
  return slice_grid{steps, bins};
}

}  // namespace densefold::detail
