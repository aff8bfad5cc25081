#pragma once

// Boxes, lines and text on a picture. The letters are built in, so no font is needed.

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "io/write/picture.hpp"

// Exported for the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail::drawing {

using colour = picture::rgb;

/// From `from` at 0 to `to` at 1.
colour mix(colour from, colour to, double share);

/// In pixels, with y downwards. The middle of the top left pixel is (0, 0).
struct point {
  double x = 0;
  double y = 0;
};

struct box {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

struct text_style {
  int height = 10;  ///< Of a capital letter, in pixels.
  colour ink{};
};

enum class alignment : std::uint8_t { left, centre, right };

int text_width(std::string_view text, const text_style& style);

/// A page of a fixed width, which grows downwards as it is drawn on. What is drawn beside it, or
/// above it, is cut off.
class canvas {
 public:
  canvas() = default;
  canvas(int width, colour paper) : picture_{static_cast<std::size_t>(width)}, paper_(paper) {}
  /// Draws over a picture.
  canvas(picture begun, colour paper) : picture_(std::move(begun)), paper_(paper) {}

  void fill(box area, colour paint);
  /// With round ends and smooth edges.
  void stroke(std::span<const point> path, double thickness, colour paint);
  /// One line, whose capitals are centred on `middle`. Any character but printable ASCII is a '?'.
  void write(int x, int middle, std::string_view text, const text_style& style,
             alignment at = alignment::left);

  /// The picture, cut or padded to this height.
  picture finish(int height) &&;

 private:
  void set_height(std::size_t height);
  void blend(int x, int y, colour paint, double share);

  picture picture_;
  colour paper_{};
};

}  // namespace densefold::detail::drawing
#pragma GCC visibility pop
