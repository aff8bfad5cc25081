#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "densefold/tensor.hpp"

namespace densefold::detail {

struct picture {
  using rgb = std::array<std::uint8_t, 3>;

  std::size_t width = 0;
  std::size_t height = 0;
  std::vector<rgb> pixels{};  ///< Row by row, from the top.
};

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
