#pragma once

// From a tensor's slices to colours: ON is orange and OFF is blue, on black.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "densefold/tensor.hpp"
#include "io/write/picture.hpp"

// Exported for the command and for Python, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

inline constexpr picture::rgb on_colour{255, 150, 40};
inline constexpr picture::rgb off_colour{40, 140, 255};
/// This share of the lit pixels is below full brightness.
inline constexpr double white_point = 0.95;

struct activity {
  float off = 0;
  float on = 0;

  float peak() const { return std::max(off, on); }
};

struct activity_plane {
  activity_plane(std::size_t columns, std::size_t rows)
      : width(columns), height(rows), cells(columns * rows) {}

  std::size_t width;
  std::size_t height;
  std::vector<activity> cells;
};

/// A slice is (height, width), or (1 or 2, height, width).
activity_plane blank_plane(const extents& slice_shape);
/// Adds a slice of the plane's size. OFF events and negative values go to `off`.
void add_slice(const tensor_view& slice, activity_plane& sum);
/// `scale` is the activity that has full brightness.
picture::rgb colour_of(activity cell, float scale);
/// The whole factor by which a small sensor is enlarged.
std::size_t zoom_for(const activity_plane& shown);

/// Makes the picture that `io::write_png` describes, seeing each slice once, in order.
class painter {
 public:
  painter(const extents& slice_shape, std::uint64_t num_slices);

  void add(const tensor_view& slice);
  picture finish() const;

 private:
  void add_to_main(const tensor_view& slice);

  extents slice_shape_;
  std::uint64_t num_slices_;
  std::uint64_t num_added_ = 0;

  activity_plane main_;
  std::optional<activity_plane> earlier_;  ///< The last run of slices that was lit enough.
  bool has_main_ = false;

  std::size_t zoom_;
  std::size_t num_thumbnails_;
  std::vector<activity_plane> thumbnails_;
};

}  // namespace densefold::detail
#pragma GCC visibility pop
