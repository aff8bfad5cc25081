#include "io/write/painter.hpp"

#include <cmath>
#include <utility>

#include "base/errors.hpp"
#include "base/types.hpp"
#include "io/write/host_data.hpp"

namespace densefold::detail {
namespace {

constexpr std::size_t smallest_side = 640;
constexpr std::size_t max_thumbnails = 6;
constexpr std::size_t gap = 2;
constexpr double wanted_lit_share = 0.1;
constexpr picture::rgb gap_colour{90, 90, 90};

/// Adding slices costs time, so the sum starts at most this many before the middle one.
constexpr std::uint64_t max_slices_before = 32;

using plane = activity_plane;

extents checked_shape(const extents& slice_shape, std::uint64_t num_slices) {
  const bool has_channels = slice_shape.rank() == 3 && slice_shape[0] <= 2;
  if ((slice_shape.rank() == 2 || has_channels) && slice_shape.num_elements() > 0 &&
      num_slices > 0) {
    return slice_shape;
  }
  fail<argument_error>("write_png: the shape is (", num_slices, slice_shape.rank() > 0 ? ", " : "",
                       to_string(slice_shape).substr(1),
                       "; expected (slices, height, width) or (slices, 1 or 2, height, width)");
}

/// Whether enough slices have been summed. Too few show only specks, and too many only a blur.
bool is_lit_enough(const plane& sum) {
  const auto lit = std::ranges::count_if(sum.cells, [](activity cell) { return cell.peak() > 0; });
  return static_cast<double>(lit) >= wanted_lit_share * static_cast<double>(sum.cells.size());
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

}  // namespace

plane blank_plane(const extents& slice_shape) {
  return {static_cast<std::size_t>(slice_shape[slice_shape.rank() - 1]),
          static_cast<std::size_t>(slice_shape[slice_shape.rank() - 2])};
}

void add_slice(const tensor_view& slice, plane& sum) {
  const std::size_t size = sum.cells.size();
  const std::size_t channels = slice.shape.num_elements() / size;
  visit_output(slice.dtype, [&]<class T>(T) {
    const auto* cells = static_cast<const T*>(slice.data);
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const double sign = channel + 1 < channels ? -1 : 1;
      for (std::size_t i = 0; i < size; ++i) {
        using number = std::conditional_t<std::is_same_v<T, float16>, float, double>;
        const double value = sign * static_cast<number>(cells[channel * size + i]);
        if (std::isnan(value)) continue;
        // The cap keeps sums of infinite values finite.
        (value < 0 ? sum.cells[i].off : sum.cells[i].on) += std::min(std::abs(value), 1e20);
      }
    }
  });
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

std::size_t zoom_for(const plane& shown) {
  return std::max<std::size_t>(smallest_side / std::max(shown.width, shown.height), 1);
}

painter::painter(const extents& slice_shape, std::uint64_t num_slices)
    : slice_shape_(checked_shape(slice_shape, num_slices)),
      num_slices_(num_slices),
      main_(blank_plane(slice_shape)),
      zoom_(zoom_for(main_)),
      num_thumbnails_(
          std::min({num_slices, max_thumbnails, (main_.width * zoom_ + gap) / (1 + gap)})) {
  if (num_thumbnails_ < 2) num_thumbnails_ = 0;
}

void painter::add(const tensor_view& slice) {
  require_host_data("write_png", slice.memory);
  if (slice.shape != slice_shape_ || num_added_ == num_slices_) {
    fail<argument_error>("write_png: slice ", num_added_, " is ", to_string(slice.shape),
                         "; expected ", num_slices_, " slices of ", to_string(slice_shape_));
  }
  if (!has_main_ && num_added_ + max_slices_before >= num_slices_ / 2) add_to_main(slice);

  const std::size_t next = thumbnails_.size();
  if (next < num_thumbnails_ && num_added_ == next * (num_slices_ - 1) / (num_thumbnails_ - 1)) {
    plane single = blank_plane(slice_shape_);
    add_slice(slice, single);
    const std::size_t width = (main_.width * zoom_ + gap) / num_thumbnails_ - gap;
    thumbnails_.push_back(
        resized(single, width, std::max<std::size_t>(main_.height * width / main_.width, 1)));
  }
  ++num_added_;
}

// Slices are summed in runs that are just lit enough. The picture is the middle slice's run, topped
// up with the run before it, or else with later slices.
void painter::add_to_main(const tensor_view& slice) {
  add_slice(slice, main_);
  const bool is_enough = is_lit_enough(main_);
  if (num_added_ < num_slices_ / 2) {
    if (is_enough) earlier_ = std::exchange(main_, blank_plane(slice_shape_));
    return;
  }
  has_main_ = is_enough || earlier_;
  if (is_enough || !earlier_) return;
  std::ranges::transform(
      main_.cells, earlier_->cells, main_.cells.begin(),
      [](activity a, activity b) { return activity{a.off + b.off, a.on + b.on}; });
}

picture painter::finish() const {
  if (num_added_ < num_slices_) {
    fail<argument_error>("write_png: got ", num_added_, " slices; expected ", num_slices_);
  }
  const plane main = resized(main_, main_.width * zoom_, main_.height * zoom_);
  picture canvas{main.width, main.height + (thumbnails_.empty() ? 0 : gap + thumbnails_[0].height)};
  canvas.pixels.assign(canvas.width * canvas.height, gap_colour);
  paint_row({&main, 1}, 0, canvas);
  paint_row(thumbnails_, main.height + gap, canvas);
  return canvas;
}

}  // namespace densefold::detail
