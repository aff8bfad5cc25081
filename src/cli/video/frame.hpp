#pragma once

// What a frame of a video looks like: the tensor, boxes over it, and a caption below.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "densefold/io/boxes.hpp"
#include "io/write/painter.hpp"

namespace densefold::cli {

/// Finds the activity to show at full brightness, over any number of frames, in bounded memory.
class brightness_meter {
 public:
  void add(const detail::activity_plane& frame);
  /// The `white_point` of all lit pixels, rounded down to 8 significant bits.
  float full_scale() const;

 private:
  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(1 << 15);
};

struct frame_style {
  std::size_t zoom = 1;
  float full_scale = 1;
  events::sensor_size box_space{};  ///< The size that boxes' coordinates are within.
};

/// The caption has `time` on its left and `speed` on its right. Throws `limit_error` if the frame
/// would be too large for a video.
detail::picture draw_frame(const detail::activity_plane& shown, std::span<const io::box> boxes,
                           std::string_view time, std::string_view speed, const frame_style& style);

/// At most 256 colours, among which each of a frame's has a close match.
std::vector<detail::picture::rgb> frame_palette();

}  // namespace densefold::cli
