#pragma once

// A sample's `events::draw`, as a backend sees it, and its arithmetic. It has two parts: a
// *perturbation* of single events, and a *resampling* of the finished tensor. Flips, shifts and
// crops come between the two, and are part of the sample's remap.
//
// What becomes of an event depends only on its index as it came, so a backend perturbs it on its
// way to the cells. The host takes the events in order. On a GPU, each slice goes through those
// that jitter could bring into it.

#include <cmath>
#include <cstdint>

#include "base/host_device.hpp"
#include "densefold/events/augment.hpp"
#include "dispatch/operations/filter.hpp"
#include "dispatch/operations/random.hpp"
#include "dispatch/operations/slicing.hpp"

namespace densefold::detail {

DENSEFOLD_HOST_DEVICE constexpr bool contains(const events::region& area, std::int64_t x,
                                              std::int64_t y) {
  return is_inside(area.size, x - area.corner.x, y - area.corner.y);
}

/// It takes one comparison. `keys.end` must not be before `keys.begin`.
DENSEFOLD_HOST_DEVICE constexpr bool contains(interval keys, std::int64_t key) {
  return static_cast<std::uint64_t>(key) - keys.begin <
         static_cast<std::uint64_t>(keys.end) - keys.begin;
}

/// The members are those of `events::draw`.
struct perturbation {
  /// An event's 64 random bits give three normal deviates. The rest decide whether it is dropped.
  static constexpr unsigned drop_bits = 64 - 3 * normal_bits;
  static constexpr unsigned max_drops = 2;

  std::uint64_t key = 0;
  std::uint64_t drop_below = 0;  ///< The probability, times 2^`drop_bits`.
  events::bounds dropped_times[max_drops] = {};
  events::region dropped_areas[max_drops] = {};
  double time_scale = 1;
  float time_jitter_us = 0;
  float pixel_jitter = 0;
  std::uint64_t noise_events = 0;

  constexpr bool changes_events() const {
    for (unsigned i = 0; i < max_drops; ++i) {
      if (dropped_times[i].most > dropped_times[i].least || dropped_areas[i].size.width > 0) {
        return true;
      }
    }
    return drop_below > 0 || time_scale != 1 || time_jitter_us > 0 || pixel_jitter > 0 ||
           noise_events > 0;
  }
  /// Jitter moves no time by more than this, since no deviate is as far out as 4.
  DENSEFOLD_HOST_DEVICE constexpr std::int64_t reach_us() const {
    return static_cast<std::int64_t>(4 * time_jitter_us) + (time_jitter_us > 0 ? 1 : 0);
  }
};

/// The picture is rotated, and then its region `from` is resized to the region `to`. All else is 0.
struct resampling {
  double cosine = 1;
  double sine = 0;
  events::region from{};  ///< Both are empty if there is no zoom.
  events::region to{};

  DENSEFOLD_HOST_DEVICE constexpr bool rotates() const { return cosine != 1 || sine != 0; }
  DENSEFOLD_HOST_DEVICE constexpr bool zooms() const { return to.size.width != 0; }
  constexpr bool moves_pixels() const { return rotates() || zooms(); }

  /// The pixel that (x, y) of the result shows, or (-1, -1).
  DENSEFOLD_HOST_DEVICE events::pixel source_of(events::sensor_size size, std::int32_t x,
                                                std::int32_t y) const {
    if (zooms()) {
      if (!contains(to, x, y)) return {-1, -1};
      x = from.corner.x + nearest(x - to.corner.x, from.size.width, to.size.width);
      y = from.corner.y + nearest(y - to.corner.y, from.size.height, to.size.height);
    }
    if (rotates()) {
      const double middle_x = (size.width - 1) * 0.5;
      const double middle_y = (size.height - 1) * 0.5;
      const double right = x - middle_x;
      const double down = y - middle_y;
      x = static_cast<std::int32_t>(rint(cosine * right - sine * down + middle_x));
      y = static_cast<std::int32_t>(rint(sine * right + cosine * down + middle_y));
    }
    return is_inside(size, x, y) ? events::pixel{x, y} : events::pixel{-1, -1};
  }

 private:
  /// ⌊(i + ½) `from` / `to`⌋. The ratio is rounded to a float as PyTorch's is, which decides ties.
  DENSEFOLD_HOST_DEVICE static std::int32_t nearest(std::int32_t i, std::int32_t from,
                                                    std::int32_t to) {
    const float ratio = static_cast<float>(from) / static_cast<float>(to);
    return portable::min(static_cast<std::int32_t>((static_cast<float>(i) + 0.5F) * ratio),
                         from - 1);
  }
};

struct augmentation {
  detail::perturbation perturbation{};
  detail::resampling resampling{};
};

/// Scales times about a pivot. It never puts two times out of order.
struct time_scaler {
  std::int64_t pivot_us = 0;
  double factor = 1;

  /// For a sample whose `outer` rule has its own start and end.
  DENSEFOLD_HOST_DEVICE static constexpr time_scaler of(double factor, const slice_rule& outer,
                                                        const event_summary& stored) {
    if (outer.has_end()) return {outer.end_us, factor};
    return {outer.has_start() ? outer.start_us : stored.has_times() ? stored.first_us : 0, factor};
  }

  DENSEFOLD_HOST_DEVICE constexpr std::int64_t operator()(std::int64_t stored_us) const {
    return factor == 1 ? stored_us : from_pivot(static_cast<double>(stored_us - pivot_us) * factor);
  }
  DENSEFOLD_HOST_DEVICE constexpr event_summary operator()(const event_summary& stored) const {
    if (!stored.has_times()) return stored;
    return {stored.count, (*this)(stored.first_us), (*this)(stored.latest_us)};
  }

  /// The first stored time that scales to `time_us` or later.
  DENSEFOLD_HOST_DEVICE std::int64_t first_at(std::int64_t time_us) const {
    if (factor == 1) return time_us;
    if (time_us <= -max_time_us) return -max_time_us;
    if (time_us > max_time_us) return max_time_us + 1;
    // Division gives nearly that time, and a search undoes its rounding.
    const double offset = static_cast<double>(time_us - pivot_us) / factor;
    const double margin = 2 + 2 / factor + fabs(offset) * 0x1p-48;
    return first_not(from_pivot(offset - margin), from_pivot(offset + margin) + 1,
                     [&](std::int64_t stored_us) { return (*this)(stored_us) < time_us; });
  }

 private:
  DENSEFOLD_HOST_DEVICE constexpr std::int64_t from_pivot(double offset) const {
    const auto whole =
        static_cast<std::int64_t>(portable::max(-0x1p62, portable::min(offset, 0x1p62)));
    return portable::max(-max_time_us, portable::min(pivot_us + whole, std::int64_t{max_time_us}));
  }
};

/// An `Order`, as `find_window` takes it, of the scaled times.
template <class Order>
struct scaled_order {
  const Order& stored;
  time_scaler scaler;

  DENSEFOLD_CALLS_EITHER_SIDE
  DENSEFOLD_HOST_DEVICE auto at_time(std::int64_t time_us) const {
    return stored.at_time(scaler.first_at(time_us));
  }
  DENSEFOLD_CALLS_EITHER_SIDE
  DENSEFOLD_HOST_DEVICE auto at_rank(std::uint64_t rank) const { return stored.at_rank(rank); }
};

/// The keys of one slice, among those of its segment.
struct perturbed_slice {
  interval own{};
  interval covered{};  ///< From the segment's first slice to its last.
  bool is_by_time = true;

  DENSEFOLD_HOST_DEVICE static perturbed_slice of(const slice& edges, const slice_grid& grid,
                                                  slice_axis axis) {
    const std::int64_t begin = portable::max(grid[0].begin, -max_time_us);
    const std::int64_t end = portable::min(grid[grid.size - 1].end, max_time_us + 1);
    return {{edges.begin, edges.end}, {begin, portable::max(begin, end)}, axis == slice_axis::time};
  }

  /// The keys of the events that jitter could bring into the slice.
  DENSEFOLD_HOST_DEVICE constexpr interval reach(const perturbation& rule) const {
    if (!is_by_time || own.begin >= own.end) return own;
    return {portable::max(own.begin - rule.reach_us(), covered.begin),
            portable::min(own.end + rule.reach_us(), covered.end)};
  }
};

/// A perturbation for one sample, with its times and addresses resolved.
class perturber {
 public:
  /// `outer` has the sample's own start and end, and `deviates` are the `normal_deviates`.
  DENSEFOLD_HOST_DEVICE perturber(const perturbation& rule, const slice_rule& outer,
                                  const event_summary& stored, const pixel_mover& mover,
                                  const float* deviates)
      : rule_(rule),
        scaler_(time_scaler::of(rule.time_scale, outer, stored)),
        mover_(mover),
        deviates_(deviates) {
    if (!stored.has_times()) return;
    const std::int64_t start_us = outer.has_start() ? outer.start_us : stored.first_us;
    const std::int64_t end_us = outer.has_end() ? outer.end_us : stored.latest_us;
    const auto span = static_cast<double>(portable::max(end_us - start_us, std::int64_t{0}) + 1);
    for (unsigned i = 0; i < perturbation::max_drops; ++i) {
      gaps_[i] = {start_us + static_cast<std::int64_t>(rule.dropped_times[i].least * span),
                  start_us + static_cast<std::int64_t>(rule.dropped_times[i].most * span)};
    }
  }

  DENSEFOLD_HOST_DEVICE constexpr const perturbation& rule() const { return rule_; }
  DENSEFOLD_HOST_DEVICE constexpr const time_scaler& scaler() const { return scaler_; }

  DENSEFOLD_HOST_DEVICE constexpr events::sensor_size sensor() const { return mover_.sensor; }
  constexpr const float* deviates() const { return deviates_; }

  /// A masked pixel's events are dropped before jitter can move them to another.
  constexpr bool has_mask() const { return mover_.rule.has_mask; }
  DENSEFOLD_HOST_DEVICE constexpr bool is_masked(std::int64_t x, std::int64_t y) const {
    return !is_inside(mover_.sensor, x, y) || mover_.is_masked(x, y);
  }

  /// Drops or jitters the place of the event that came as number `index`. Returns whether it stays.
  DENSEFOLD_HOST_DEVICE bool move_pixel(std::uint64_t index, std::int64_t& x,
                                        std::int64_t& y) const {
    const std::uint64_t bits = random_bits(rule_.key, index);
    if (is_masked(x, y) || bits >> 3 * normal_bits < rule_.drop_below) return false;
    for (const events::region& area : rule_.dropped_areas) {
      if (contains(area, x, y)) return false;
    }
    x += deviate(bits, rule_.pixel_jitter);
    y += deviate(bits >> normal_bits, rule_.pixel_jitter);
    return is_inside(mover_.sensor, x, y);
  }

  /// What jitter adds to that event's time.
  DENSEFOLD_HOST_DEVICE std::int32_t time_step(std::uint64_t index) const {
    return deviate(random_bits(rule_.key, index) >> 2 * normal_bits, rule_.time_jitter_us);
  }

  /// Drops, skews and jitters a time that is within the slice's reach. Returns whether the event is
  /// then in the slice.
  DENSEFOLD_HOST_DEVICE bool move_time(std::int32_t step, const perturbed_slice& in,
                                       std::int64_t& t) const {
    if (contains(gaps_[0], t) || contains(gaps_[1], t)) return false;
    if (!in.is_by_time) return true;
    t = portable::max(in.covered.begin, portable::min(scaler_(t) + step, in.covered.end - 1));
    return contains(in.own, t);
  }

  /// Whether `move_time` drops some of these stored times, and whether it drops all.
  /// @{
  bool drops_any_of(interval times) const {
    const auto meets = [=](interval gap) {
      return portable::max(gap.begin, times.begin) < portable::min(gap.end, times.end);
    };
    return meets(gaps_[0]) || meets(gaps_[1]);
  }
  bool drops_all_of(interval times) const {
    const auto holds = [=](interval gap) {
      return gap.begin <= times.begin && times.end <= gap.end;
    };
    return holds(gaps_[0]) || holds(gaps_[1]);
  }
  /// @}

  /// Noise event `j` of a window. Its `t` is a key: with slices by count, a rank.
  DENSEFOLD_HOST_DEVICE plain_event noise_event(std::uint64_t window, interval covered,
                                                std::uint64_t j) const {
    // One draw may serve several calls, whose windows then differ by their times.
    const std::uint64_t key = random_bits(random_bits(~rule_.key, window), covered.begin);
    const std::uint64_t place = random_bits(key, 2 * j + 1);
    return {covered.begin + static_cast<std::int64_t>(
                                random_below(random_bits(key, 2 * j), covered.end - covered.begin)),
            static_cast<std::int64_t>(random_below(place, mover_.sensor.width)),
            static_cast<std::int64_t>(random_below(place << 32, mover_.sensor.height)),
            static_cast<std::int64_t>(place & 1)};
  }

 private:
  /// A normal deviate from the lowest of the bits, rounded. It is one multiplication of floats,
  /// which every backend rounds alike.
  DENSEFOLD_HOST_DEVICE std::int32_t deviate(std::uint64_t bits, float deviation) const {
    return static_cast<std::int32_t>(rintf(deviates_[bits % (1U << normal_bits)] * deviation));
  }

  perturbation rule_;
  time_scaler scaler_;
  interval gaps_[perturbation::max_drops] = {};  ///< In stored times.
  pixel_mover mover_;
  const float* deviates_;
};

}  // namespace densefold::detail
