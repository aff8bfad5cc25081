#pragma once

// The few patterns that slices come in. Each gives slice k as integer thresholds.

#include <cstdint>
#include <span>
#include <variant>

#include "dispatch/operations/accumulate.hpp"

namespace densefold::detail {

/// `length` cut into equal parts, exactly: slice k begins at origin + ceil(k length / parts).
struct even_parts {
  std::int64_t origin = 0;
  std::int64_t length = 0;
  std::int64_t parts = 1;

  slice operator[](std::int64_t k) const;
};

/// The times between neighbouring bin centres of a voxel grid, `span / scale` apart.
struct voxel_steps {
  std::int64_t origin = 0;
  std::int64_t span = 1;
  std::int64_t scale = 0;

  slice operator[](std::int64_t k) const;
};

/// Slice k is origin + [k stride, k stride + width). Whole numbers are handled exactly.
struct sliding_windows {
  std::int64_t origin = 0;
  double stride = 1;
  double width = 1;
  /// Adds the origin in float64, as tonic does. At Unix times that rounds edges to 0.25 µs.
  bool rounds_with_origin = false;

  slice operator[](std::int64_t k) const;
};

/// Slice k is `width` events from index trunc(k stride).
struct event_runs {
  double stride = 1;
  std::int64_t width = 1;

  slice operator[](std::int64_t k) const;
};

/// Slice k ends at origin + ceil(length / 2^(parts - 1 - k)). There are at most 62 parts.
struct doubling_parts {
  std::int64_t origin = 0;
  std::int64_t length = 1;
  std::int64_t parts = 1;

  slice operator[](std::int64_t k) const;
};

/// Even or doubling parts, with the edges that RVT's float32 arithmetic gives them.
struct rvt_parts {
  std::int64_t origin = 0;
  std::int64_t length = 1;
  std::int64_t parts = 1;
  bool doubles = false;

  slice operator[](std::int64_t k) const;
};

/// Slice k ends at `ends[k]`, and begins at the end before it, but not before `origin`.
struct listed_ends {
  std::int64_t origin = 0;
  std::span<const std::int64_t> ends;

  slice operator[](std::int64_t k) const;
};

/// Slice k is the `length` before `ends[k]`.
struct trailing_windows {
  std::span<const std::int64_t> ends;
  std::int64_t length = 0;

  slice operator[](std::int64_t k) const { return {ends[k] - length, ends[k]}; }
};

struct listed_windows {
  std::span<const interval> list;

  slice operator[](std::int64_t k) const { return {list[k].begin, list[k].end}; }
};

struct slice_grid {
  std::variant<even_parts, voxel_steps, sliding_windows, event_runs, doubling_parts, rvt_parts,
               listed_ends, trailing_windows, listed_windows>
      pattern;
  std::uint64_t size = 1;
  std::int64_t limit = INT64_MAX;  ///< No slice goes past this.
  bool ends_at_limit = false;      ///< The last slice is stretched to `limit`.

  slice operator[](std::uint64_t k) const;
};

}  // namespace densefold::detail
