#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "densefold/context.hpp"
#include "densefold/events/options.hpp"
#include "densefold/events/table.hpp"
#include "densefold/events/transform.hpp"
#include "densefold/events/view.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
struct chunk_filter_access;
}

namespace densefold::events {

/// The steps are taken in the order of the members. For another order, or for both `denoise_us`
/// and `refractory_us`, filter twice.
struct filter_options {
  /// Events outside it are dropped, and counted. If only times are filtered it may be left
  /// 0×0, which stands for 65535×65535.
  sensor_size sensor{};
  /// Keeps an event if one of the four pixels beside it had an earlier one, kept or not, less than
  /// this long before. Under `convention::tonic`, every pixel had one at time 0.
  std::optional<std::int64_t> denoise_us{};
  /// Drops an event if its pixel had an earlier one, kept or not, at most this long before. Under
  /// `convention::tonic`, those at time 0 or before are dropped too.
  std::optional<std::int64_t> refractory_us{};
  /// Keeps the times in [start_us, end_us).
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  events::transform transform{};
  bool off_is_negative = false;  ///< Whether a flipped ON becomes -1, and not 0.
  /// Reverses the order. Time t becomes T - t, where T is the input's latest. Polarity stays.
  bool reverse_time = false;
  double time_factor = 1;  ///< Above 0 and at most 1. Time t becomes trunc(t times this).
  events::convention convention = convention::densefold;  ///< Or `tonic`.
  std::optional<memory_kind> memory{};  ///< Where the result lives; by default with the events.
  /// Only `denoise_us` and `refractory_us` need times in order. They repair them, and sort the
  /// events.
  input_rules rules{};
};

struct filtered {
  stored events;         ///< Four columns, with the types of a `table`.
  sensor_size sensor{};  ///< The sensor's size after the transform.
};

filtered filter(context& ctx, const view& events, const filter_options& options);

/// The same, into the caller's columns or records, which have room for all of `events` and do not
/// overlap them. Returns how many were kept; the rest of `out` is then unspecified, as all of it is
/// after an error in the events. Allocates nothing once warm. Throws `argument_error` if a column's
/// type could not hold its values: use the input's types, or a `table`'s.
std::uint64_t filter_into(context& ctx, const view& events, const filter_options& options,
                          const mutable_view& out);

/// What denoising or a refractory period does about an event that steps back past a chunk's start.
enum class late_events : std::uint8_t {
  hold,  ///< It is held at the latest time before its chunk, and counted. No push keeps any back.
  wait,  ///< It lands by its own time. Each push keeps the last `max_backstep_us` for the next.
};

/// `filter`, for events that come in chunks. However they are cut, it keeps the same ones, unless
/// some are held. To denoise, or for a refractory period, it keeps 8 bytes for each pixel.
/// Move-only.
class chunk_filter {
 public:
  /// Refuses `reverse_time`, which needs the whole array.
  explicit chunk_filter(const filter_options& options, late_events late = late_events::hold);
  chunk_filter(chunk_filter&&) noexcept;
  chunk_filter& operator=(chunk_filter&&) noexcept;
  ~chunk_filter();

  /// Returns the chunk's kept events, valid until the next call. After an exception, call `reset`.
  view push(context& ctx, const view& events);
  /// Returns the kept ones among those that were waiting, valid until the next call.
  view flush(context& ctx);
  /// Moves the clock on while no events come, as `stream::advance_to` does, so that a long silence
  /// is not taken for a gap.
  void advance_to(std::int64_t now_us);
  void reset();

  /// The sensor's size after the transform.
  sensor_size sensor() const;
  /// The totals over all pushes since the start or `reset`.
  event_tally tally() const;

 private:
  friend struct detail::chunk_filter_access;
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace densefold::events
#pragma GCC visibility pop
