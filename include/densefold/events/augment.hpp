#pragma once

// Random changes to a batch's samples, for training.

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "densefold/events/transform.hpp"
#include "densefold/events/view.hpp"

#pragma GCC visibility push(default)
namespace densefold::events {

/// The numbers from `least` to `most`.
struct bounds {
  double least = 0;
  double most = 0;
};

/// Some whole pixels.
struct region {
  pixel corner{};
  sensor_size size{};
};

/// A place in a picture. The centre of pixel (x, y) is at (x, y).
struct point {
  float x = 0;
  float y = 0;
};

/// A label that reaches from the point (x, y) to (x + width, y + height), as in RVT.
struct box {
  float x = 0;
  float y = 0;
  float width = 0;
  float height = 0;
};

/// What an `augment` chose for one sample. The members take effect in their order. Fill one in to
/// choose by hand; a batch refuses values that `augment` could not have drawn.
struct draw {
  /// The picture's size after the representation's own `transform`. Labels are given in it.
  sensor_size picture{};

  /// @name On the events, in the sensor's own pixels
  /// @{
  std::uint64_t key = 0;  ///< Names the random numbers of the single events.
  double drop = 0;        ///< The probability that an event is dropped.
  /// The events in these parts of the sample's span, which runs from 0 to 1, are dropped.
  std::array<bounds, 2> dropped_times{};
  std::array<region, 2> dropped_areas{};
  double time_scale = 1;
  double time_jitter_us = 0;  ///< These two are standard deviations.
  double pixel_jitter = 0;
  std::int64_t noise_events = 0;
  /// @}

  /// @name On the picture
  /// @{
  bool flips_left_right = false;
  bool flips_up_down = false;
  bool flips_polarity = false;
  pixel shift{};
  std::optional<region> crop{};
  /// @}

  /// @name On the finished tensor
  /// @{
  double degrees = 0;  ///< Anticlockwise, about the centre.
  /// At most one is above 1. For that factor f, the region of ⌊W / f⌋ × ⌊H / f⌋ at `zoom_corner` is
  /// stretched over the whole picture (in), or the whole picture is shrunk into it (out).
  double zoom_in = 1;
  double zoom_out = 1;
  pixel zoom_corner{};
  /// @}

  sensor_size output_size() const { return crop ? crop->size : picture; }

  /// Where a label goes. A box is cut to the picture, and is nothing if none of it is left. Under a
  /// rotation or a zoom it follows RVT's rule, which differs slightly from the pixels'. A point
  /// follows the pixels, and may land outside.
  /// @{
  std::optional<box> moved(box label) const;
  point moved(point label) const;
  /// @}
  /// A displacement, such as optical flow, turned and scaled as the picture is.
  point moved_vector(point label) const;
  /// For dense labels: for each pixel of the output, row by row, the index y × width + x of the
  /// pixel of `picture` that it shows, or -1 if it is padding.
  void find_sources(std::span<std::int32_t> indices) const;
};

/// Random steps, of which each sample of a batch draws its own. The same seed gives the same bits
/// on every backend and with any number of threads.
///
///     augment().drop(0.1).jitter_time(100).flip_left_right().skew_time(0.9, 1.1)
///
/// However they are chained, the steps take effect in the order in which they are declared here.
/// One that takes two numbers draws uniformly between them. Each step may be given once, and
/// returns a new `augment`. A wrong argument throws `argument_error`.
///
/// Bins and windows are planned from all of a sample's events, so dropping and jitter never move an
/// edge or change a shape. HATS, and events with fractional coordinates, take no steps on events or
/// on the tensor.
class augment {
 public:
  /// Drops each event by itself with this probability.
  [[nodiscard]] augment drop(double probability, std::optional<double> most = {}) const;
  /// Drops one stretch of time, which is this share of the sample's span.
  [[nodiscard]] augment drop_time(double ratio, std::optional<double> most = {}) const;
  /// Drops one rectangle of ⌊ratio W⌋ × ⌊ratio H⌋ pixels of the sensor.
  [[nodiscard]] augment drop_area(double ratio, std::optional<double> most = {}) const;
  /// EventDrop (Gu et al., 2021). With equal odds: nothing; a time of 0.1 to 0.9, in steps of 0.1;
  /// an area of 0.05 to 0.25, in steps of 0.05; or each event, with a probability of 0.1 to 0.9.
  [[nodiscard]] augment event_drop() const;
  /// Multiplies durations by a factor from 0.01 to 100. One time stays in place: `end_us` if it is
  /// given, else `start_us`, else the first event's. Listed windows refuse it.
  [[nodiscard]] augment skew_time(double factor, std::optional<double> most = {}) const;
  /// Adds a rounded normal deviate to each time. The event moves among the bins or frames of its
  /// sample or window, and stops at their ends, so none is lost.
  [[nodiscard]] augment jitter_time(double deviation_us) const;
  /// Adds one to x and one to y. An event that leaves the sensor is dropped.
  [[nodiscard]] augment jitter_pixels(double deviation) const;
  /// Adds so many events, uniform over the sensor, the polarities and the bins or frames. With
  /// `windows`, it adds so many to each.
  [[nodiscard]] augment noise(std::int64_t count, std::optional<std::int64_t> most = {}) const;

  [[nodiscard]] augment flip_left_right(double probability = 0.5) const;
  [[nodiscard]] augment flip_up_down(double probability = 0.5) const;
  [[nodiscard]] augment flip_polarity(double probability = 0.5) const;
  /// Moves the picture by up to so many pixels, either way.
  [[nodiscard]] augment shift(pixel most) const;
  /// Keeps a region of this size, which must fit the picture.
  [[nodiscard]] augment crop(sensor_size size) const;

  /// Turns the tensor either way by an angle between these, each pixel taking the nearest.
  [[nodiscard]] augment rotate(bounds degrees, double probability = 1) const;
  /// Resizes the tensor as PyTorch's `nearest-exact` does, so zooming in repeats pixels and zooming
  /// out discards some. It zooms in with the probability `in_share`, and then keeps one of the
  /// sample's boxes in view. The factors are from 1 to 16. The defaults are RVT's.
  [[nodiscard]] augment zoom(double probability = 0.8, bounds in = {1, 1.5}, bounds out = {1, 1.2},
                             double in_share = 0.8) const;

  bool has_steps() const;

  /// What sample number `sample` of a batch draws. `steps` is the representation's transform, or
  /// else `transform(sensor)`. `boxes` place a zoom.
  draw draw_for(const transform& steps, std::uint64_t seed, std::uint64_t sample,
                std::span<const box> boxes = {}) const;

 private:
  struct rotation {
    bounds degrees;
    double probability;
  };
  struct zooming {
    double probability;
    bounds in, out;
    double in_share;
  };

  template <class T>
  augment with(const char* step, std::optional<T> augment::* setting, const T& value) const;
  void draw_on_events(sensor_size sensor, std::uint64_t key, draw& chosen) const;
  void draw_zoom(std::uint64_t key, std::span<const box> boxes, draw& chosen) const;

  std::optional<bounds> drop_, drop_time_, drop_area_, skew_, noise_;
  std::optional<bool> event_drop_;
  std::optional<double> jitter_time_, jitter_pixels_;
  std::optional<double> flip_left_right_, flip_up_down_, flip_polarity_;
  std::optional<pixel> shift_;
  std::optional<sensor_size> crop_;
  std::optional<rotation> rotate_;
  std::optional<zooming> zoom_;
};

}  // namespace densefold::events
#pragma GCC visibility pop
