#include "cli/video/frame.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <string>

#include "base/errors.hpp"
#include "io/write/canvas.hpp"

namespace densefold::cli {
namespace {

namespace drawing = detail::drawing;

constexpr drawing::colour caption_paper{28, 28, 28};
constexpr drawing::colour caption_ink{232, 232, 232};
/// A colour for each class of box. None resembles those of ON and OFF.
constexpr std::array<drawing::colour, 6> box_colours{{{60, 230, 90},
                                                      {255, 70, 200},
                                                      {255, 240, 60},
                                                      {40, 240, 230},
                                                      {255, 50, 50},
                                                      {170, 110, 255}}};
constexpr std::size_t least_frame_width = 240;  ///< A caption needs this.

/// A positive float's bin is the top half of its bits.
std::uint32_t bin_of(float value) { return std::bit_cast<std::uint32_t>(value) >> 16; }
float least_in(std::uint32_t bin) { return std::bit_cast<float>(bin << 16); }

detail::picture paint_enlarged(const detail::activity_plane& shown, const frame_style& style) {
  const std::size_t zoom = style.zoom;
  detail::picture made{std::max(shown.width * zoom, least_frame_width), shown.height * zoom};
  constexpr std::size_t most_side = 16384;
  if (std::max(made.width, made.height) > most_side) {
    detail::fail<limit_error>("a frame would be ", made.width, "x", made.height,
                              ", past the limit of ", most_side,
                              " a side; give a smaller --zoom, or --downsample");
  }
  made.pixels.assign(made.width * made.height, caption_paper);
  for (std::size_t y = 0; y < shown.height; ++y) {
    drawing::colour* const row = &made.pixels[y * zoom * made.width];
    for (std::size_t x = 0; x < shown.width; ++x) {
      const detail::activity cell = shown.cells[y * shown.width + x];
      std::fill_n(row + x * zoom, zoom,
                  cell.peak() > 0 ? detail::colour_of(cell, style.full_scale) : drawing::colour{});
    }
    for (std::size_t k = 1; k < zoom; ++k) std::copy_n(row, made.width, row + k * made.width);
  }
  return made;
}

/// `area` is where the tensor is drawn. The outline lies inside the box, which is cut to the area.
void draw_box(drawing::canvas& page, const io::box& label, events::sensor_size space,
              drawing::box area) {
  const auto place = [](double at, int from, int to) {
    return static_cast<int>(std::lround(std::clamp(at / from, 0.0, 1.0) * to));
  };
  const int left = place(label.x, space.width, area.width);
  const int top = place(label.y, space.height, area.height);
  const int width = place(label.x + label.w, space.width, area.width) - left;
  const int height = place(label.y + label.h, space.height, area.height) - top;
  if (width == 0 || height == 0) return;
  const drawing::colour paint = box_colours[label.class_id % box_colours.size()];
  const int pen = std::min({2, width, height});
  page.fill({left, top, width, pen}, paint);
  page.fill({left, top + height - pen, width, pen}, paint);
  page.fill({left, top, pen, height}, paint);
  page.fill({left + width - pen, top, pen, height}, paint);
  constexpr int tag_height = 16;
  const int tag_middle = top >= tag_height ? top - tag_height / 2 : top + tag_height / 2 + pen;
  page.write(left + 4, tag_middle, std::to_string(label.class_id), {10, paint});
}

}  // namespace

void brightness_meter::add(const detail::activity_plane& frame) {
  for (const detail::activity cell : frame.cells) {
    if (cell.peak() > 0) ++counts_[bin_of(cell.peak())];
  }
}

float brightness_meter::full_scale() const {
  std::uint32_t top = counts_.size() - 1;
  while (top > 0 && counts_[top] == 0) --top;
  if (top == 0) return 1;
  // A surface never quite fades, and what is too faint to see does not count as lit.
  constexpr float faintest_share = 1.0F / 64;
  std::uint32_t bin = std::max(bin_of(faintest_share * std::min(least_in(top), 1.0F)), 1U);
  const std::uint64_t num_lit = std::reduce(counts_.begin() + bin, counts_.end());
  auto rank = static_cast<std::uint64_t>(detail::white_point * static_cast<double>(num_lit - 1));
  for (; rank >= counts_[bin]; ++bin) rank -= counts_[bin];
  return least_in(bin);
}

detail::picture draw_frame(const detail::activity_plane& shown, std::span<const io::box> boxes,
                           std::string_view time, std::string_view speed,
                           const frame_style& style) {
  detail::picture painted = paint_enlarged(shown, style);
  const auto width = static_cast<int>(painted.width);
  const auto height = static_cast<int>(painted.height);
  drawing::canvas page(std::move(painted), caption_paper);
  for (const io::box& each : boxes) {
    draw_box(page, each, style.box_space,
             {0, 0, static_cast<int>(shown.width * style.zoom), height});
  }
  const drawing::text_style letters{std::clamp(width / 64, 10, 20), caption_ink};
  const int caption_height = 2 * letters.height + 4;
  const int middle = height + caption_height / 2;
  page.fill({0, height, width, caption_height}, caption_paper);
  page.write(letters.height, middle, time, letters);
  page.write(width - letters.height, middle, speed, letters, drawing::alignment::right);
  return std::move(page).finish(height + caption_height);
}

// Most lit pixels have one polarity, so those have three times as many levels as the mixtures.
std::vector<detail::picture::rgb> frame_palette() {
  constexpr int levels = 36;
  std::vector<drawing::colour> palette;
  for (int on = 0; on <= levels; ++on) {
    for (int off = 0; off <= levels; ++off) {
      if (on != 0 && off != 0 && (on % 3 != 0 || off % 3 != 0)) continue;
      palette.push_back(
          detail::colour_of({static_cast<float>(off), static_cast<float>(on)}, levels));
    }
  }
  constexpr int greys = 12;
  for (int i = 0; i <= greys; ++i) {
    palette.push_back(drawing::mix(caption_paper, caption_ink, static_cast<double>(i) / greys));
  }
  for (const drawing::colour paint : box_colours) {
    for (const double share : {1.0, 0.75, 0.5, 0.25}) {
      palette.push_back(drawing::mix({}, paint, share));
    }
  }
  return palette;
}

}  // namespace densefold::cli
