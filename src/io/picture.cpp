#include "io/picture.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/visit_dtype.hpp"

namespace densefold::detail {
namespace {

constexpr std::size_t smallest_side = 640;
constexpr std::size_t max_thumbnails = 6;
constexpr std::size_t gap = 2;
constexpr double wanted_lit_share = 0.1;
/// This share of the lit pixels is below full brightness.
constexpr double white_point = 0.95;
constexpr picture::rgb on_colour{255, 150, 40};
constexpr picture::rgb off_colour{40, 140, 255};
constexpr picture::rgb gap_colour{90, 90, 90};

struct activity {
  float off = 0;
  float on = 0;

  float peak() const { return std::max(off, on); }
};

struct plane {
  plane(std::size_t columns, std::size_t rows)
      : width(columns), height(rows), cells(columns * rows) {}

  std::size_t width;
  std::size_t height;
  std::vector<activity> cells;
};

void check_shape(const extents& shape) {
  const bool has_channels = shape.rank() == 4 && shape[1] <= 2;
  if ((shape.rank() != 3 && !has_channels) || shape.num_elements() == 0) {
    fail<argument_error>("write_png: the shape is ", to_string(shape),
                         "; expected (slices, height, width) or (slices, 1 or 2, height, width)");
  }
}

plane blank_plane(const extents& shape) {
  return {static_cast<std::size_t>(shape[shape.rank() - 1]),
          static_cast<std::size_t>(shape[shape.rank() - 2])};
}

/// Adds one slice of `values` to `sum`, and returns how many pixels of that are then lit.
std::size_t add_slice(const tensor& values, std::size_t slice, plane& sum) {
  const std::size_t size = sum.cells.size();
  const std::size_t channels = values.shape().rank() == 4 ? values.shape()[1] : 1;
  visit_dtype(values.dtype(), [&]<class T>(T) {
    const std::span<const T> cells = values.values<T>().subspan(slice * channels * size);
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const double sign = channel + 1 < channels ? -1 : 1;
      for (std::size_t i = 0; i < size; ++i) {
        const double value = sign * static_cast<double>(cells[channel * size + i]);
        if (std::isnan(value)) continue;
        // The cap keeps sums of infinite values finite.
        (value < 0 ? sum.cells[i].off : sum.cells[i].on) += std::min(std::abs(value), 1e20);
      }
    }
  });
  return std::ranges::count_if(sum.cells, [](activity cell) { return cell.peak() > 0; });
}

/// Too short a stretch shows only specks, and too long a one only a blur.
plane sum_around_middle(const tensor& values) {
  const std::size_t slices = values.shape()[0];
  plane sum = blank_plane(values.shape());
  const double wanted = wanted_lit_share * static_cast<double>(sum.cells.size());
  for (std::size_t k = 0; k < slices; ++k) {
    const std::size_t slice = k % 2 == 0 ? slices / 2 + k / 2 : slices / 2 - (k + 1) / 2;
    if (static_cast<double>(add_slice(values, slice, sum)) >= wanted) break;
  }
  return sum;
}

/// Each new cell is the mean of those that it covers.
plane resized(const plane& source, std::size_t width, std::size_t height) {
  const auto covered = [](std::size_t i, std::size_t from, std::size_t to) {
    return std::pair(i * from / to, std::max(i * from / to + 1, (i + 1) * from / to));
  };
  plane result(width, height);
  for (std::size_t y = 0; y < height; ++y) {
    const auto [top, bottom] = covered(y, source.height, height);
    for (std::size_t x = 0; x < width; ++x) {
      const auto [left, right] = covered(x, source.width, width);
      const auto area = static_cast<float>((bottom - top) * (right - left));
      activity& mean = result.cells[y * width + x];
      for (std::size_t row = top; row < bottom; ++row) {
        for (std::size_t column = left; column < right; ++column) {
          mean.off += source.cells[row * source.width + column].off / area;
          mean.on += source.cells[row * source.width + column].on / area;
        }
      }
    }
  }
  return result;
}

/// The activity to show at full brightness: a quantile, which hot pixels cannot move.
float full_scale(std::span<const plane> planes) {
  std::vector<float> lit;
  for (const plane& each : planes) {
    for (const activity cell : each.cells) {
      if (cell.peak() > 0) lit.push_back(cell.peak());
    }
  }
  if (lit.empty()) return 1;
  const auto quantile = lit.begin() + static_cast<std::ptrdiff_t>(white_point * (lit.size() - 1));
  std::ranges::nth_element(lit, quantile);
  return *quantile;
}

picture::rgb colour_of(activity cell, float scale) {
  const float on = std::min(cell.on / scale, 1.0F);
  const float off = std::min(cell.off / scale, 1.0F);
  picture::rgb colour{};
  for (std::size_t i = 0; i < colour.size(); ++i) {
    colour[i] = static_cast<std::uint8_t>(std::min(on * on_colour[i] + off * off_colour[i], 255.F));
  }
  return colour;
}

/// Paints planes side by side from row `top`, on one scale, so that they can be compared.
void paint_row(std::span<const plane> planes, std::size_t top, picture& canvas) {
  const float scale = full_scale(planes);
  for (std::size_t left = 0; const plane& each : planes) {
    for (std::size_t y = 0; y < each.height; ++y) {
      for (std::size_t x = 0; x < each.width; ++x) {
        canvas.pixels[(top + y) * canvas.width + left + x] =
            colour_of(each.cells[y * each.width + x], scale);
      }
    }
    left += each.width + gap;
  }
}

/// Single slices that fit in a row below `main`. None if there is one slice, or no room.
std::vector<plane> thumbnails_of(const tensor& values, const plane& main) {
  const std::size_t slices = values.shape()[0];
  const std::size_t count = std::min({slices, max_thumbnails, (main.width + gap) / (1 + gap)});
  if (count < 2) return {};
  const std::size_t width = (main.width + gap) / count - gap;
  const std::size_t height = std::max<std::size_t>(main.height * width / main.width, 1);
  std::vector<plane> thumbnails;
  for (std::size_t k = 0; k < count; ++k) {
    plane slice = blank_plane(values.shape());
    add_slice(values, k * (slices - 1) / (count - 1), slice);
    thumbnails.push_back(resized(slice, width, height));
  }
  return thumbnails;
}

}  // namespace

picture draw(const tensor& values) {
  check_shape(values.shape());
  plane main = sum_around_middle(values);
  if (const std::size_t zoom = smallest_side / std::max(main.width, main.height); zoom > 1) {
    main = resized(main, main.width * zoom, main.height * zoom);
  }
  const std::vector<plane> thumbnails = thumbnails_of(values, main);

  picture canvas{main.width, main.height + (thumbnails.empty() ? 0 : gap + thumbnails[0].height)};
  canvas.pixels.assign(canvas.width * canvas.height, gap_colour);
  paint_row({&main, 1}, 0, canvas);
  paint_row(thumbnails, main.height + gap, canvas);
  return canvas;
}

}  // namespace densefold::detail
