#pragma once

// Limits on a plan, which whole arrays and streams share. Each check throws `limit_error`.

#include <cstdint>
#include <string_view>

#include "core/event_operation.hpp"
#include "core/fail.hpp"

namespace densefold::detail {

inline void check_window_count(std::string_view call, std::uint64_t count, std::uint64_t limit) {
  if (count <= limit) return;
  fail<limit_error>(call, ": there would be ", count, " windows or bins, past the limit of ", limit,
                    "; ask for fewer, or raise max_windows");
}

inline void check_buffer(std::string_view call, std::uint64_t num_events, std::uint64_t limit) {
  if (num_events <= limit) return;
  fail<limit_error>(call, ": the stream must hold more than ", limit,
                    " events at once; ask for shorter windows, or raise max_buffered_events");
}

/// For the operations that count or number their events in 32 bits.
inline void check_event_count(std::string_view call, std::uint64_t num_events) {
  if (num_events <= INT32_MAX) return;
  fail<limit_error>(call, ": ", num_events,
                    " events at once are past the fixed limit of 2^31 - 1; split the stream");
}

/// That sums cannot overflow.
inline void check_exact_sums(std::string_view call, std::uint64_t num_events,
                             const accumulate_operation& op) {
  if (op.accumulator == accumulator::net) check_event_count(call, num_events);
  if (std::int64_t bound = 0; !__builtin_mul_overflow(num_events, op.span, &bound)) return;
  fail<limit_error>(call, ": ", num_events, " events times a span of ", op.span,
                    " us reaches 2^63, past which sums are not exact; split the stream");
}

}  // namespace densefold::detail
