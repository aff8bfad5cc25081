#include "scene/scene.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "densefold/error.hpp"

namespace densefold::scene {
namespace {

/// The scene is drawn on a stage of this size, y downwards, and stretched to the sensor.
constexpr float stage_width = 160;
constexpr float stage_height = 90;
constexpr std::uint64_t noise_one_in = 32;

struct point {
  float x = 0;
  float y = 0;
};

/// A polygon, clockwise on the screen.
struct shape {
  std::vector<point> corners;
  point travel;  ///< Over the whole recording.
  bool is_bright;
};

/// A spot on an edge. Each fires as often as any other.
struct emitter {
  point start;
  point travel;
  std::int8_t polarity;
};

shape disc(point centre, float radius, point travel, bool is_bright) {
  constexpr int sides = 48;
  shape result{{}, travel, is_bright};
  for (int i = 0; i < sides; ++i) {
    const float angle = 2 * std::numbers::pi_v<float> * static_cast<float>(i) / sides;
    result.corners.push_back(
        {centre.x + radius * std::cos(angle), centre.y + radius * std::sin(angle)});
  }
  return result;
}

shape box(point from, point to, point travel, bool is_bright) {
  return {{from, {to.x, from.y}, to, {from.x, to.y}}, travel, is_bright};
}

void add_car(std::vector<shape>& shapes, point origin, float scale, point travel) {
  const auto at = [&](float x, float y) {
    return point{origin.x + scale * x, origin.y + scale * y};
  };
  shapes.push_back({{at(0, 0), at(0, -6), at(9, -8), at(14, -15), at(30, -15), at(36, -8),
                     at(46, -6), at(46, 0)},
                    travel,
                    true});
  shapes.push_back({{at(12, -8), at(15, -13), at(29, -13), at(33, -8)}, travel, false});
  for (const float x : {10.F, 36.F}) shapes.push_back(disc(at(x, 0), 4 * scale, travel, false));
}

std::vector<shape> street() {
  constexpr point drift{-1, 0.6F};
  std::vector<shape> shapes{
      {{{14, 46}, {14, 22}, {32, 7}, {50, 22}, {50, 46}}, drift, true},  // The house,
      box({20, 32}, {28, 46}, drift, false),                             // its door
      box({35, 27}, {44, 36}, drift, false),                             // and its window.
      disc({128, 20}, 12, drift, false),                                 // The tree
      box({126, 32}, {130, 46}, drift, false),                           // and its trunk.
      box({2, 46}, {158, 48}, drift, true),                              // The kerb.
      disc({82, 18}, 5, {2, 3}, true)};                                  // The ball.
  add_car(shapes, {14, 79}, 1.3F, {3, -0.3F});
  add_car(shapes, {100, 68}, 0.9F, {-2.5F, -0.3F});
  return shapes;
}

/// An edge fires in proportion to the area that it sweeps, so not at all if it slides along itself.
std::vector<emitter> emitters_of(const std::vector<shape>& shapes, point stretch) {
  constexpr float emitters_per_area = 16;
  std::vector<emitter> emitters;
  for (const auto& [corners, travel, is_bright] : shapes) {
    for (std::size_t i = 0; i < corners.size(); ++i) {
      const point from = corners[i];
      const point to = corners[(i + 1) % corners.size()];
      const float swept_outwards = (to.y - from.y) * travel.x - (to.x - from.x) * travel.y;
      const long count = std::lround(std::abs(swept_outwards) * emitters_per_area);
      for (long k = 0; k < count; ++k) {
        const float along = (static_cast<float>(k) + 0.5F) / static_cast<float>(count);
        emitters.push_back({{std::lerp(from.x, to.x, along) * stretch.x,
                             std::lerp(from.y, to.y, along) * stretch.y},
                            {travel.x * stretch.x, travel.y * stretch.y},
                            (swept_outwards > 0) == is_bright});
      }
    }
  }
  return emitters;
}

/// SplitMix64, handed out 16 bits at a time: one draw is enough for an event.
class random_bits {
 public:
  explicit random_bits(std::uint64_t seed) : state_(seed) {}

  void draw() {
    bits_ = state_ += 0x9E3779B97F4A7C15;
    bits_ = (bits_ ^ (bits_ >> 30)) * 0xBF58476D1CE4E5B9;
    bits_ = (bits_ ^ (bits_ >> 27)) * 0x94D049BB133111EB;
    bits_ ^= bits_ >> 31;
  }

  /// A number below `limit`. Up to four for each draw.
  std::uint16_t below(std::uint64_t limit) {
    const std::uint64_t fraction = bits_ & 0xFFFF;
    bits_ >>= 16;
    return static_cast<std::uint16_t>(fraction * limit >> 16);
  }

 private:
  std::uint64_t state_;
  std::uint64_t bits_ = 0;
};

/// The pixel at `position`, or up to one away, as optics blur an edge.
std::uint16_t pixel_near(float position, std::int32_t size, random_bits& random) {
  const int pixel = static_cast<int>(position) + random.below(3) - 1;
  return static_cast<std::uint16_t>(std::clamp(pixel, 0, size - 1));
}

}  // namespace

events::table generate(const options& options) {
  const auto [width, height] = options.sensor;
  if (std::min(width, height) < 1 || std::max(width, height) > UINT16_MAX ||
      options.duration_us < 0 || options.duration_us > std::int64_t{1} << 53) {
    throw argument_error("scene: expected 1 to 65535 pixels a side, and a duration of 0 to 2^53");
  }
  const std::vector<emitter> emitters = emitters_of(
      street(),
      {static_cast<float>(width) / stage_width, static_cast<float>(height) / stage_height});

  events::table events;
  events.t.reserve(options.count);
  events.x.reserve(options.count);
  events.y.reserve(options.count);
  events.p.reserve(options.count);
  random_bits random(options.seed);
  for (std::uint64_t i = 0; i < options.count; ++i) {
    const double progress = static_cast<double>(i) / static_cast<double>(options.count);
    const auto time =
        static_cast<std::int64_t>(progress * static_cast<double>(options.duration_us));
    random.draw();
    if (random.below(noise_one_in) == 0) {
      const std::uint16_t x = random.below(width);
      const std::uint16_t y = random.below(height);
      events.push_back(time, x, y, static_cast<std::int8_t>(random.below(2)));
    } else {
      const auto& [start, travel, polarity] = emitters[random.below(emitters.size())];
      const auto moved = static_cast<float>(progress);
      const std::uint16_t x = pixel_near(start.x + travel.x * moved, width, random);
      const std::uint16_t y = pixel_near(start.y + travel.y * moved, height, random);
      events.push_back(time, x, y, polarity);
    }
  }
  return events;
}

}  // namespace densefold::scene
