#include "dispatch/job/host_survey.hpp"

#include <algorithm>
#include <array>

#include "base/types.hpp"

namespace densefold::detail {
namespace {

struct bounds {
  std::int64_t least = INT64_MAX;
  std::int64_t greatest = INT64_MIN;

  void widen(const bounds& more) {
    *this = {std::min(least, more.least), std::max(greatest, more.greatest)};
  }
};

/// Whether values [begin, end) of an int64 array never fall. It avoids 64-bit comparisons, which
/// SSE2 lacks.
bool is_rising(const field_reader& values, std::uint64_t begin, std::uint64_t end) {
  const auto at = [first = values.first](std::uint64_t i) {
    return load_unaligned<std::uint64_t>(first + i * sizeof(std::uint64_t));
  };
  std::uint64_t steps = 0;
  for (std::uint64_t i = begin + 1; i < end; ++i) steps |= at(i) - at(i - 1);
  // With steps this small, a wrap-around would show in the first and last values.
  return steps >> 40 == 0 && values[begin] <= values[end - 1];
}

bounds bounds_of(const field_reader& values, std::uint64_t begin, std::uint64_t end) {
  if (values.stride == 0) return {0, 0};
  const bool is_int64_array = values.type == dtype::int64 && values.stride == sizeof(std::int64_t);
  if (is_int64_array && is_rising(values, begin, end)) return {values[begin], values[end - 1]};
  return visit_integer(values.type, [&]<class T>(T) {
    bounds found;
    for (std::uint64_t i = begin; i < end; ++i) {
      const std::int64_t value = to_int64(load_unaligned<T>(values.first + i * values.stride));
      found.widen({value, value});
    }
    return found;
  });
}

bounds bounds_of_all(const field_reader& values, std::uint64_t size, const thread_pool& threads) {
  constexpr std::uint64_t values_per_thread = 1 << 18;
  constexpr std::uint64_t block = 512;
  std::array<bounds, 32> found;
  const std::uint64_t shares = std::clamp<std::uint64_t>(size / values_per_thread, 1, found.size());
  threads.run(shares, shares, [&](std::uint64_t share) {
    bounds own;
    const std::uint64_t last = size * (share + 1) / shares;
    for (std::uint64_t begin = size * share / shares; begin < last; begin += block) {
      own.widen(bounds_of(values, begin, std::min(begin + block, last)));
    }
    found[share] = own;
  });
  for (std::uint64_t share = 1; share < shares; ++share) found[0].widen(found[share]);
  return found[0];
}

/// No event is more than `max_backstep_us` later than an event that follows it. So the search for
/// each bound can walk in from its end, and stop early.
bounds bounds_from_ends(const event_reader& events, std::uint64_t max_backstep_us) {
  constexpr std::uint64_t step = 128;
  const auto is_apart = [=](std::uint64_t earlier, std::uint64_t later) {
    return later - earlier >= max_backstep_us;
  };
  bounds found;
  std::uint64_t begin = 0;
  do {
    const std::uint64_t end = std::min(begin + step, events.count);
    found.widen(bounds_of(events.t, begin, end));
    begin = end;
  } while (begin < events.count && !is_apart(found.least, found.greatest));
  for (std::uint64_t end = events.count; end > begin;) {
    const std::uint64_t first = end - std::min(end - begin, step);
    found.widen(bounds_of(events.t, first, end));
    if (is_apart(events.t[first], found.greatest)) break;
    end = first;
  }
  return found;
}

/// Takes the clock through the events, up to a fault. It stops at the horizon, unless `to_the_end`.
bounds bounds_by_clock(const event_reader& events, const event_rules& rules, bool to_the_end) {
  event_clock clock = event_clock::starting_at(events.t[0]);
  std::int64_t least = clock.latest_us;
  for (std::uint64_t i = 0; i < events.count; ++i) {
    const time_verdict verdict = clock.advance(events.t[i], rules);
    if (verdict.fault != fault_kind::none) break;
    least = std::min(least, verdict.time_us);
    if (!to_the_end && clock.horizon_us(rules) >= least) break;
  }
  return {least, clock.latest_us};
}

}  // namespace

event_summary survey_times(const event_reader& events, const event_rules& rules,
                           const thread_pool& threads) {
  using enum events::on_time_jump;
  if (events.count == 0) return {};
  bounds found;
  if (rules.time_jump == restart) {
    found = bounds_by_clock(events, rules, true);
  } else if (rules.time_jump == error && rules.max_backstep_us != events::no_limit) {
    found = bounds_from_ends(events, rules.max_backstep_us);
  } else {
    found = bounds_of_all(events.t, events.count, threads);
  }
  if (rules.holds_times || rules.time_jump == drop) {
    found.least = bounds_by_clock(events, rules, false).least;
  }
  return {events.count, found.least, found.greatest};
}

void host_survey::run(const survey_operation& op, buffers arguments, const input& in,
                      outcome&) const {
  survey_result* result = arguments[survey_operation::results].as<survey_result>().data();
  for (const sample& each : in.samples) {
    const event_reader events = reader_of(in, each);
    survey_result& found = *result++ = {};
    if (op.wants_extent) {
      found.max_x = std::max(found.max_x, bounds_of_all(events.x, events.count, threads_).greatest);
      found.max_y = std::max(found.max_y, bounds_of_all(events.y, events.count, threads_).greatest);
    } else {
      const event_summary times = survey_times(events, op.rules, threads_);
      found = {times.first_us, times.latest_us};
    }
  }
}

}  // namespace densefold::detail
