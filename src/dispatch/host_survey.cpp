#include "dispatch/host_survey.hpp"

#include <algorithm>
#include <array>

#include "base/types.hpp"

namespace densefold::detail {
namespace {

/// The largest of `floor` and values [begin, end).
std::int64_t max_of(const field_reader& values, std::uint64_t begin, std::uint64_t end,
                    std::int64_t floor) {
  if (values.stride == 0) return floor;
  return visit_integer(values.type, [&]<class T>(T) {
    const auto at = [&](std::uint64_t i) {
      return to_int64(load_unaligned<T>(values.first + i * values.stride));
    };
    // Two maxima halve the chain of dependent comparisons.
    std::int64_t even = floor;
    std::int64_t odd = floor;
    for (std::uint64_t i = begin; i + 1 < end; i += 2) {
      even = std::max(even, at(i));
      odd = std::max(odd, at(i + 1));
    }
    return std::max({even, odd, at(end - 1)});
  });
}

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

}  // namespace

std::int64_t host_survey::max_of_all(const field_reader& values, std::uint64_t size,
                                     std::int64_t floor) const {
  constexpr std::uint64_t values_per_thread = 1 << 18;
  constexpr std::uint64_t block = 2048;
  const bool is_int64_array = values.type == dtype::int64 && values.stride == sizeof(std::int64_t);
  std::array<std::int64_t, 32> maxima;
  const std::uint64_t shares =
      std::clamp<std::uint64_t>(size / values_per_thread, 1, maxima.size());
  threads_.run(shares, shares, [&](std::uint64_t share) {
    std::int64_t found = floor;
    const std::uint64_t last = size * (share + 1) / shares;
    for (std::uint64_t begin = size * share / shares; begin < last; begin += block) {
      const std::uint64_t end = std::min(begin + block, last);
      const bool is_sorted = is_int64_array && is_rising(values, begin, end);
      found = max_of(values, is_sorted ? end - 1 : begin, end, found);
    }
    maxima[share] = found;
  });
  return *std::max_element(maxima.begin(), maxima.begin() + shares);
}

void host_survey::begin(const survey_operation& op, buffers) {
  op_ = op;
  result_ = {};
  started_ = faulted_ = false;
}

void host_survey::push(const input& in) {
  const event_reader events = reader_of(in);
  if (events.count == 0) return;
  if (op_.wants_extent) return look_at_coordinates(events);
  if (!started_) {
    started_ = true;
    result_.first_us = events.t[0];
    clock_ = event_clock::starting_at(result_.first_us);
  }
  if (op_.rules.time_jump == events::on_time_jump::restart) {
    look_at_all_times(events);
  } else if (op_.rules.time_jump == events::on_time_jump::drop ||
             op_.rules.max_backstep_us == events::no_limit) {
    clock_.latest_us = max_of_all(events.t, events.count, clock_.latest_us);
  } else {
    look_at_last_times(events);
  }
  result_.latest_us = clock_.latest_us;
}

void host_survey::finish(outcome& result) const { result.survey = result_; }

void host_survey::look_at_coordinates(const event_reader& events) {
  result_.max_x = max_of_all(events.x, events.count, result_.max_x);
  result_.max_y = max_of_all(events.y, events.count, result_.max_y);
}

void host_survey::look_at_all_times(const event_reader& events) {
  for (std::uint64_t i = 0; i < events.count && !faulted_; ++i) {
    faulted_ = clock_.advance(events.t[i], op_.rules).fault != fault_kind::none;
  }
}

// When time jumps are errors, no event is more than `max_backstep_us` later than an event that
// follows it. So the search for the maximum can walk back from the end, and stop early.
void host_survey::look_at_last_times(const event_reader& events) {
  constexpr std::uint64_t step = 128;
  for (std::uint64_t end = events.count; end > 0;) {
    const std::uint64_t begin = end - std::min(end, step);
    clock_.latest_us = max_of(events.t, begin, end, clock_.latest_us);
    const auto behind =
        static_cast<std::uint64_t>(clock_.latest_us) - static_cast<std::uint64_t>(events.t[begin]);
    if (behind >= static_cast<std::uint64_t>(op_.rules.max_backstep_us)) return;
    end = begin;
  }
}

}  // namespace densefold::detail
