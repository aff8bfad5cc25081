#pragma once

// A value for each pixel, for steps that are not told the sensor's size.

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace densefold::python {

using pixel_position = std::pair<std::int64_t, std::int64_t>;
/// The lowest x and y, and the highest.
using pixel_bounds = std::pair<pixel_position, pixel_position>;

/// The pixels within the bounds are in an array, unless that would be huge. Any others are in a
/// map.
template <class T>
class pixel_table {
 public:
  /// Those within the bounds start as `inside`, and the rest as `outside`.
  pixel_table(const pixel_bounds& bounds, T inside, T outside)
      : bounds_(bounds), inside_(inside), outside_(outside) {
    constexpr std::uint64_t max_pixels = 1 << 24;
    const auto [last_column, last_row] = from_corner(bounds.second.first, bounds.second.second);
    if (last_column < max_pixels && last_row < max_pixels / (last_column + 1)) {
      width_ = last_column + 1;
      height_ = last_row + 1;
    }
    // A border of one cell gives every pixel in the array four neighbours.
    cells_.reserve(row_stride() * (height_ + 2));
    cells_.assign(row_stride() + 1, outside);
    for (std::uint64_t row = 0; row < height_; ++row) {
      cells_.insert(cells_.end(), width_, inside);
      cells_.insert(cells_.end(), 2, outside);
    }
    cells_.insert(cells_.end(), row_stride() - 1, outside);
  }

  pixel_table(const pixel_bounds& bounds, T initial) : pixel_table(bounds, initial, initial) {}

  /// The pixel's index in `cells`, or 0 if it is not there. It takes no branch.
  std::uint32_t index_of(std::int64_t x, std::int64_t y) const {
    const auto [column, row] = from_corner(x, y);
    const std::uint64_t is_in_array = (column < width_) & (row < height_);
    return ((row + 1) * row_stride() + column + 1) & -is_in_array;
  }

  T* cells() { return cells_.data(); }
  std::uint64_t row_stride() const { return width_ + 2; }
  bool has_array() const { return width_ > 0; }

  /// Works for any pixel.
  T& at(std::int64_t x, std::int64_t y) {
    if (const std::uint32_t index = index_of(x, y)) return cells_[index];
    return others_.try_emplace({x, y}, initial_at(x, y)).first->second;
  }

  T get(std::int64_t x, std::int64_t y) const {
    if (const std::uint32_t index = index_of(x, y)) return cells_[index];
    const auto found = others_.find({x, y});
    return found != others_.end() ? found->second : initial_at(x, y);
  }

 private:
  std::pair<std::uint64_t, std::uint64_t> from_corner(std::uint64_t x, std::uint64_t y) const {
    return {x - bounds_.first.first, y - bounds_.first.second};
  }

  T initial_at(std::int64_t x, std::int64_t y) const {
    const auto& [low, high] = bounds_;
    const bool is_inside = x >= low.first && x <= high.first && y >= low.second && y <= high.second;
    return is_inside ? inside_ : outside_;
  }

  pixel_bounds bounds_;
  T inside_;
  T outside_;
  std::uint64_t width_ = 0;
  std::uint64_t height_ = 0;
  std::vector<T> cells_;
  std::map<pixel_position, T> others_;
};

}  // namespace densefold::python
