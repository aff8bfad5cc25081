#pragma once

// Limits on a plan, which whole arrays and streams share. Each check throws `limit_error`.

#include <cstdint>
#include <string_view>

#include "core/fail.hpp"

namespace densefold::detail {

inline void check_window_count(std::string_view call, std::uint64_t count, std::uint64_t limit) {
  if (count <= limit) return;
  fail<limit_error>(call, ": there would be ", count, " windows or bins, past the limit of ", limit,
                    "; ask for fewer, or raise max_windows");
}

/// That weighted sums cannot overflow.
inline void check_exact_sums(std::string_view call, std::uint64_t num_events, std::int64_t span) {
  if (std::int64_t bound = 0; !__builtin_mul_overflow(num_events, span, &bound)) return;
  fail<limit_error>(call, ": ", num_events, " events times a span of ", span,
                    " us reaches 2^63, past which sums are not exact; split the stream");
}

}  // namespace densefold::detail
