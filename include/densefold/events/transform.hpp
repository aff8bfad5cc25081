#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "densefold/events/view.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
struct transform_tables;
}

namespace densefold::events {

/// Moves and drops events one at a time: inside the pass that makes a tensor, or in `filter`. Any
/// chain of steps costs the same, a few lookups an event.
///
///     transform({1280, 720}).drop(hot).center_crop({640, 480}).flip_left_right()
///
/// Each step works on the picture that those before it left, and returns a new transform. Copies
/// are cheap, and threads may share one. A wrong argument throws `argument_error`.
class transform {
 public:
  /// Changes nothing, on any sensor. It takes no steps.
  transform() = default;
  explicit transform(sensor_size sensor);

  /// The picture's size before and after the steps. Both are 0×0 for the default transform.
  sensor_size input_size() const;
  sensor_size output_size() const;

  /// `corner` becomes (0, 0). A region that reaches past the picture pads it.
  [[nodiscard]] transform crop(pixel corner, sensor_size size) const;
  /// The corner is ((W - w) / 2, (H - h) / 2), rounded down.
  [[nodiscard]] transform center_crop(sensor_size size) const;

  /// x becomes trunc(x `x_factor`), and y likewise. No event is dropped. The size is the smallest
  /// that holds every pixel. The factors are at most 1.
  [[nodiscard]] transform downsample(double x_factor, double y_factor) const;
  /// Downsamples a W×H picture to `size`, w×h, by the factors w / W and h / H.
  [[nodiscard]] transform downsample(sensor_size size) const;
  /// As `downsample`, but it may also enlarge, which leaves a lattice of pixels without events.
  /// @{
  [[nodiscard]] transform scale(double x_factor, double y_factor) const;
  [[nodiscard]] transform scale(sensor_size size) const;
  /// @}
  /// As RVT halves: keeps only the pixels whose x and y are both odd.
  [[nodiscard]] transform halve() const;

  [[nodiscard]] transform flip_left_right() const;
  [[nodiscard]] transform flip_up_down() const;
  [[nodiscard]] transform flip_polarity() const;

  /// Pixels outside the picture are ignored.
  [[nodiscard]] transform drop(std::span<const pixel> pixels) const;
  /// Keeps the pixels whose byte in `is_kept`, a (height, width) array, is not 0.
  [[nodiscard]] transform mask(std::span<const std::uint8_t> is_kept) const;

 private:
  friend struct detail::transform_tables;

  std::shared_ptr<const detail::transform_tables> tables_;
};

}  // namespace densefold::events
#pragma GCC visibility pop
