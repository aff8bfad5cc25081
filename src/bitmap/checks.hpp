#pragma once

// What every call checks before it reaches a backend. Inline, since a small fold takes hardly
// longer than these.

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/errors.hpp"
#include "densefold/bitmap/shape.hpp"
#include "densefold/bitmap/view.hpp"

namespace densefold::detail {

/// G R, the number of bits for each chunk.
inline std::uint64_t checked_num_rows(const char* call, std::uint64_t num_groups,
                                      std::uint64_t num_ranks, bitmap::layout layout) {
  if (num_ranks < 1) fail<argument_error>(during(call), "num_ranks is 0; expected at least 1");
  if (num_groups < 1) {
    fail<argument_error>(during(call), "there are no windows; expected one for each group");
  }
  if (layout > bitmap::layout::rows) {
    fail<argument_error>(during(call), "there is no layout number ", static_cast<int>(layout));
  }
  std::uint64_t num_rows = 0;
  if (__builtin_mul_overflow(num_groups, num_ranks, &num_rows) || num_rows > bitmap::max_bits) {
    fail<limit_error>(during(call), num_groups, " groups of ", num_ranks,
                      " ranks pass the fixed limit of 2^60 bits");
  }
  return num_rows;
}

inline std::uint64_t checked_num_rows(const char* call, const bitmap::shape& request) {
  return checked_num_rows(call, request.windows.size(), request.num_ranks, request.layout);
}

inline std::uint64_t checked_num_bits(const char* call, std::uint64_t num_chunks,
                                      std::uint64_t num_rows, bitmap::layout layout) {
  const std::uint64_t row_bits =
      layout == bitmap::layout::rows ? (num_chunks + 7) / 8 * 8 : num_chunks;
  std::uint64_t num_bits = 0;
  if (num_chunks > bitmap::max_bits || __builtin_mul_overflow(row_bits, num_rows, &num_bits) ||
      num_bits > bitmap::max_bits) {
    fail<limit_error>(during(call), num_chunks, " chunks of ", num_rows,
                      " keys pass the fixed limit of 2^60 bits");
  }
  return num_bits;
}

inline std::uint64_t checked_num_bits(const char* call, const bitmap::shape& request) {
  return checked_num_bits(call, request.num_chunks, checked_num_rows(call, request),
                          request.layout);
}

inline void require_within_limit(const char* call, std::uint64_t num_bits) {
  if (num_bits > bitmap::max_bits) {
    fail<limit_error>(during(call), num_bits, " bits pass the fixed limit of 2^60");
  }
}

inline void require_size(const char* call, const char* name, const bitmap::view& given,
                         std::uint64_t num_bits) {
  if (given.size() != num_bits) {
    fail<argument_error>(during(call), name, " has ", given.size(), " bits; expected ", num_bits);
  }
  if (given.data() == nullptr && num_bits > 0) {
    fail<argument_error>(during(call), name, " has ", num_bits, " bits, but a null address");
  }
}

/// For a bitmap that may have any size.
inline void require_valid(const char* call, const bitmap::view& given) {
  require_within_limit(call, given.size());
  require_size(call, "the bitmap", given, given.size());
}

inline void require_on_host(const char* call, const bitmap::view& given) {
  require_valid(call, given);
  if (given.memory() == memory_kind::device) {
    fail<argument_error>(during(call),
                         "the bitmap is in device memory; bring it over with copy_to");
  }
}

inline std::uintptr_t address_of(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data);
}

inline void require_apart(const char* call, const char* name, bytes_view bytes,
                          const char* other_name, bytes_view other) {
  if (address_of(bytes.data) < address_of(other.data) + other.size &&
      address_of(other.data) < address_of(bytes.data) + bytes.size) {
    fail<argument_error>(during(call), name, " overlaps ", other_name,
                         "; give each its own memory");
  }
}

/// Before a batch's bitmap is cut into requests.
inline void require_request(const char* call, const bitmap::view& whole, std::uint64_t num_bits,
                            std::size_t index, std::size_t num_requests) {
  require_size(call, "the bitmap", whole, num_bits);
  if (index >= num_requests) {
    fail<argument_error>(during(call), "there is no request ", index, " among ", num_requests);
  }
}

inline void require_hits(const char* call, std::span<const std::uint64_t> hits,
                         std::size_t num_requests, const bitmap::view& found) {
  if (hits.size() != num_requests) {
    fail<argument_error>(during(call), "hits has ", hits.size(), " elements; expected ",
                         num_requests, ", one for each request");
  }
  require_apart(call, "hits", {hits.data(), hits.size_bytes()}, "found", found.bytes());
}

}  // namespace densefold::detail
