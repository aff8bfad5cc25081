#include "io/write/canvas.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace densefold::detail::drawing {
namespace {

// Each glyph is the strokes of a pen, divided by '|'. A point is two hexadecimal digits, x and then
// y. Capitals reach from y = 0 down to the baseline at a, small letters start at 3, and their tails
// end at d. A point after '~' is not on the stroke: it is the corner that a curve rounds.
// clang-format off
constexpr std::array<std::string_view, 95> glyphs{
    /*   */ "",
    /* ! */ "00 07|0a",
    /* " */ "00 03|20 23",
    /* # */ "30 1a|60 4a|03 73|07 67",
    /* $ */ "62 ~51 31 ~01 03 ~05 35 ~65 67 ~69 39 ~19 08|30 3b",
    /* % */ "70 1a|10 ~30 32 ~34 14 ~04 02 ~00 10|76 ~86 88 ~8a 7a ~5a 58 ~56 76",
    /* & */ "7a 23 ~12 11 ~20 30 ~50 52 ~53 35 ~06 08 ~0a 3a ~6a 76",
    /* ' */ "00 03",
    /* ( */ "20 ~03 06 ~09 2c",
    /* ) */ "00 ~23 26 ~29 0c",
    /* * */ "20 24|01 43|41 03",
    /* + */ "06 66|33 39",
    /* , */ "19 ~1b 0c",
    /* - */ "06 36",
    /* . */ "1a",
    /* / */ "40 0b",
    /* 0 */ "30 ~60 64 66 ~6a 3a ~0a 06 04 ~00 30",
    /* 1 */ "02 30 3a|0a 5a",
    /* 2 */ "02 ~10 30 ~60 63 ~64 46 0a 6a",
    /* 3 */ "01 ~10 30 ~60 62 ~65 25 ~65 67 ~6a 3a ~1a 09",
    /* 4 */ "5a 50 07 67",
    /* 5 */ "50 10 05 ~14 34 ~64 67 ~6a 3a ~1a 09",
    /* 6 */ "50 40 ~00 05 07 ~0a 3a ~6a 67 ~64 34 ~14 06",
    /* 7 */ "00 60 2a",
    /* 8 */ "35 ~04 02 ~00 30 ~60 62 ~64 35 ~05 08 ~0a 3a ~6a 68 ~65 35",
    /* 9 */ "1a 2a ~6a 65 63 ~60 30 ~00 03 ~06 36 ~56 64",
    /* : */ "04|0a",
    /* ; */ "14|19 ~1b 0c",
    /* < */ "63 06 69",
    /* = */ "04 64|08 68",
    /* > */ "03 66 09",
    /* ? */ "01 ~10 30 ~50 52 ~54 35 ~26 27|2a",
    /* @ */ "64 54 ~34 36 ~38 58 68|64 68 ~98 95 ~91 51 ~01 06 ~0b 5b 7b",
    /* A */ "0a 40 8a|17 77",
    /* B */ "05 35 ~65 62 ~60 30 00 0a 3a ~7a 77 ~75 35",
    /* C */ "71 ~60 40 ~00 05 ~0a 4a ~6a 79",
    /* D */ "00 0a 2a ~7a 75 ~70 20 00",
    /* E */ "60 00 0a 6a|05 55",
    /* F */ "60 00 0a|05 55",
    /* G */ "71 ~60 40 ~00 05 ~0a 4a ~6a 79 75 45",
    /* H */ "00 0a|70 7a|05 75",
    /* I */ "00 20|10 1a|0a 2a",
    /* J */ "40 47 ~4a 2a ~0a 08",
    /* K */ "00 0a|60 06|24 6a",
    /* L */ "00 0a 5a",
    /* M */ "0a 00 48 80 8a",
    /* N */ "0a 00 7a 70",
    /* O */ "40 ~80 85 ~8a 4a ~0a 05 ~00 40",
    /* P */ "0a 00 30 ~60 63 ~66 36 06",
    /* Q */ "40 ~80 85 ~8a 4a ~0a 05 ~00 40|58 8b",
    /* R */ "0a 00 30 ~60 63 ~65 35 05|35 6a",
    /* S */ "61 ~50 30 ~00 02 ~04 35 ~66 68 ~6a 3a ~1a 09",
    /* T */ "00 80|40 4a",
    /* U */ "00 06 ~0a 3a 4a ~7a 76 70",
    /* V */ "00 4a 80",
    /* W */ "00 2a 51 8a a0",
    /* X */ "00 7a|70 0a",
    /* Y */ "00 46 80|46 4a",
    /* Z */ "00 70 0a 7a",
    /* [ */ "20 00 0c 2c",
    /* \ */ "00 4b",
    /* ] */ "00 20 2c 0c",
    /* ^ */ "04 30 64",
    /* _ */ "0c 6c",
    /* ` */ "00 22",
    /* a */ "13 23 ~53 55 5a|56 36 ~06 08 ~0a 2a ~4a 58",
    /* b */ "00 0a|05 ~13 33 ~63 66 67 ~6a 3a ~1a 08",
    /* c */ "54 ~43 33 ~03 06 07 ~0a 3a ~4a 59",
    /* d */ "60 6a|65 ~53 33 ~03 06 07 ~0a 3a ~5a 68",
    /* e */ "06 66 ~63 33 ~03 06 07 ~0a 3a ~4a 59",
    /* f */ "40 30 ~10 12 1a|03 43",
    /* g */ "63 6a ~6d 3d ~2d 1c|65 ~53 33 ~03 06 ~09 39 ~59 67",
    /* h */ "00 0a|05 ~13 33 ~53 55 5a",
    /* i */ "00|03 0a",
    /* j */ "20|23 2b ~2d 0d",
    /* k */ "00 0a|53 07|26 5a",
    /* l */ "00 09 ~0a 1a",
    /* m */ "03 0a|05 ~13 23 ~43 45 4a|45 ~53 63 ~83 85 8a",
    /* n */ "03 0a|05 ~13 33 ~53 55 5a",
    /* o */ "33 ~63 66 67 ~6a 3a ~0a 07 06 ~03 33",
    /* p */ "03 0d|05 ~13 33 ~63 66 67 ~6a 3a ~1a 08",
    /* q */ "63 6d|65 ~53 33 ~03 06 07 ~0a 3a ~5a 68",
    /* r */ "03 0a|06 ~13 33",
    /* s */ "54 ~43 23 ~03 05 ~06 26 ~57 58 ~5a 3a ~1a 09",
    /* t */ "11 18 ~1a 3a 4a|03 43",
    /* u */ "53 5a|58 ~4a 2a ~0a 08 03",
    /* v */ "03 3a 63",
    /* w */ "03 2a 44 6a 83",
    /* x */ "03 5a|53 0a",
    /* y */ "03 3a|63 3a ~2d 0d",
    /* z */ "03 53 0a 5a",
    /* { */ "30 ~10 12 14 ~16 06 ~16 18 1a ~1c 3c",
    /* | */ "00 0c",
    /* } */ "00 ~20 22 24 ~26 36 ~26 28 2a ~2c 0c",
    /* ~ */ "07 ~14 36 ~58 65"};
// clang-format on

constexpr double capital_units = 10;
constexpr double letter_gap_units = 2.6;
constexpr double space_units = 2;
constexpr double pen_units = 1.25;

using pen_stroke = std::vector<point>;

/// Adds the quadratic Bézier curve from the stroke's end.
void add_curve(pen_stroke& to, point corner, point end) {
  constexpr int steps = 6;
  const point start = to.back();
  for (int step = 1; step <= steps; ++step) {
    const double t = static_cast<double>(step) / steps;
    const auto along = [t](double a, double b, double c) {
      return std::lerp(std::lerp(a, b, t), std::lerp(b, c, t), t);
    };
    to.push_back({along(start.x, corner.x, end.x), along(start.y, corner.y, end.y)});
  }
}

/// A character's strokes, in the units of `glyphs`.
struct glyph {
  explicit glyph(char character) {
    std::string_view code = glyphs[(character < ' ' || character > '~' ? '?' : character) - ' '];
    const auto take_point = [&] {
      const auto digit = [](char c) -> double { return c <= '9' ? c - '0' : c - 'a' + 10; };
      code.remove_prefix(code.find_first_not_of(" ~|"));
      const point taken{digit(code[0]), digit(code[1])};
      code.remove_prefix(2);
      width = std::max(width, taken.x);
      return taken;
    };
    if (code.empty()) width = space_units;
    while (!code.empty()) {
      if (strokes.empty() || code[0] == '|') strokes.emplace_back();
      if (code.starts_with(" ~")) {
        const point corner = take_point();
        add_curve(strokes.back(), corner, take_point());
      } else {
        strokes.back().push_back(take_point());
      }
    }
  }

  /// In whole pixels, so that every upright stroke at a glyph's left edge is equally sharp.
  int advance(const text_style& style) const {
    return static_cast<int>(std::lround((width + letter_gap_units) * style.height / capital_units));
  }

  std::vector<pen_stroke> strokes;
  double width = 0;
};

std::vector<glyph> glyphs_of(std::string_view text) {
  std::vector<glyph> all;
  for (const char each : text) {
    const bool continues_a_character = (each & 0xC0) == 0x80;  // As UTF-8 has it.
    if (!continues_a_character) all.emplace_back(each);
  }
  return all;
}

double distance_to_segment(point at, point from, point to) {
  const double dx = to.x - from.x, dy = to.y - from.y;
  const double length_squared = std::max(dx * dx + dy * dy, 1e-12);
  const double t =
      std::clamp(((at.x - from.x) * dx + (at.y - from.y) * dy) / length_squared, 0.0, 1.0);
  return std::hypot(at.x - from.x - t * dx, at.y - from.y - t * dy);
}

}  // namespace

colour mix(colour from, colour to, double share) {
  for (std::size_t i = 0; i < from.size(); ++i) {
    from[i] = static_cast<std::uint8_t>(std::lround(from[i] + share * (to[i] - from[i])));
  }
  return from;
}

int text_width(std::string_view text, const text_style& style) {
  int width = 0;
  for (const glyph& each : glyphs_of(text)) width += each.advance(style);
  return width;
}

void canvas::fill(box area, colour paint) {
  for (int y = area.top; y < area.top + area.height; ++y) {
    for (int x = area.left; x < area.left + area.width; ++x) blend(x, y, paint, 1);
  }
}

void canvas::stroke(std::span<const point> path, double thickness, colour paint) {
  if (path.empty()) return;
  // A pixel whose middle is this far from the path is not touched.
  const double reach = thickness / 2 + 0.5;
  const auto [left, right] = std::ranges::minmax(path, {}, &point::x);
  const auto [top, bottom] = std::ranges::minmax(path, {}, &point::y);
  for (int y = static_cast<int>(top.y - reach); y <= bottom.y + reach; ++y) {
    for (int x = static_cast<int>(left.x - reach); x <= right.x + reach; ++x) {
      const point at{static_cast<double>(x), static_cast<double>(y)};
      double distance = reach;
      for (point from = path[0]; const point to : path) {
        distance = std::min(distance, distance_to_segment(at, std::exchange(from, to), to));
      }
      if (distance < reach) blend(x, y, paint, std::min(reach - distance, 1.0));
    }
  }
}

void canvas::write(int x, int middle, std::string_view text, const text_style& style,
                   alignment at) {
  if (at != alignment::left) x -= text_width(text, style) / (at == alignment::centre ? 2 : 1);
  const int top = middle - style.height / 2;
  const double scale = style.height / capital_units;
  for (glyph& each : glyphs_of(text)) {
    for (pen_stroke& path : each.strokes) {
      for (point& on : path) on = {x + on.x * scale, top + on.y * scale};
      const bool is_dot = path.size() == 1;
      stroke(path, (is_dot ? 1.6 : 1) * pen_units * scale, style.ink);
    }
    x += each.advance(style);
  }
}

picture canvas::finish(int height) && {
  set_height(height);
  return std::move(picture_);
}

void canvas::set_height(std::size_t height) {
  picture_.height = height;
  picture_.pixels.resize(picture_.width * height, paper_);
}

void canvas::blend(int x, int y, colour paint, double share) {
  if (x < 0 || y < 0 || std::cmp_greater_equal(x, picture_.width)) return;
  if (std::cmp_greater_equal(y, picture_.height)) set_height(y + 1);
  colour& pixel = picture_.pixels[y * picture_.width + x];
  pixel = mix(pixel, paint, share);
}

}  // namespace densefold::detail::drawing
