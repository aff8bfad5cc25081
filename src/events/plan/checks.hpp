#pragma once

// Checks that whole arrays and streams share: a plan's limits, the caller's tensors, and faults.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/errors.hpp"
#include "base/tensor.hpp"
#include "densefold/tensor.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/accumulate.hpp"

namespace densefold::detail {

inline void check_window_count(std::string_view call, std::uint64_t count, std::uint64_t limit) {
  if (count <= limit) return;
  fail<limit_error>(during(call), "there would be ", count, " windows or bins, past the limit of ",
                    limit, "; ask for fewer, or raise ", option("max_windows"));
}

inline void check_buffer(std::string_view call, std::uint64_t num_events, std::uint64_t limit) {
  if (num_events <= limit) return;
  fail<limit_error>(during(call), "the stream must hold more than ", limit,
                    " events at once; ask for shorter windows, or raise ",
                    option("max_buffered_events"));
}

/// For the operations that count or number their events in 32 bits.
inline void check_event_count(std::string_view call, std::uint64_t num_events) {
  if (num_events <= INT32_MAX) return;
  fail<limit_error>(during(call), num_events,
                    " events at once are past the fixed limit of 2^31 - 1; split the stream");
}

/// Throws `limit_error` if the integer sums of so many events could overflow.
inline void check_exact_sums(std::string_view call, std::uint64_t num_events,
                             const accumulate_operation& op) {
  if (op.accumulator == accumulator::net) check_event_count(call, num_events);
  if (std::int64_t bound = 0; !__builtin_mul_overflow(num_events, op.span, &bound)) return;
  fail<limit_error>(during(call), num_events, " events times a span of ", op.span,
                    " us reaches 2^63, past which sums are not exact; split the stream");
}

inline buffer buffer_of(const mutable_tensor_view& out) {
  return to_write(out.data, out.size_bytes(), out.memory);
}

inline void check_address(std::string_view call, std::string_view whose,
                          const tensor_view& values) {
  const auto address = reinterpret_cast<std::uintptr_t>(values.data);
  if (address != 0 && address % size_of(values.dtype) == 0) return;
  fail<argument_error>(during(call), "the ", whose, " address is null, or not aligned for ",
                       to_string(values.dtype));
}

inline void check_output(std::string_view call, const mutable_tensor_view& out,
                         const extents& shape, dtype type) {
  if (out.shape != shape) {
    fail<argument_error>(during(call), "the output's shape is ", to_string(out.shape),
                         "; expected ", to_string(shape));
  }
  if (out.dtype != type) {
    fail<argument_error>(during(call), "the output is ", to_string(out.dtype),
                         ", but the options ask for ", to_string(type));
  }
  if (shape.num_elements() > 0) check_address(call, "output's", out);
}

/// Throws the `data_error` that explains a backend's fault, and the ways out.
[[noreturn]] void throw_fault(std::string_view call, const accumulate_operation& op,
                              const event_fault& fault);

}  // namespace densefold::detail
