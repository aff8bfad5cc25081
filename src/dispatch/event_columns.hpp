#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/types.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {

/// Where decoded events go.
struct event_columns {
  std::int64_t* t = nullptr;
  std::uint16_t* x = nullptr;
  std::uint16_t* y = nullptr;
  std::int8_t* p = nullptr;

  event_columns from(std::size_t first) const {
    return {t + first, x + first, y + first, p + first};
  }
};

// Reading consecutive values of one field into an array of another type.

/// Sets `out` to `convert` of each stored value, from number `first` on.
template <class T, class Convert>
void read_values(const field_reader& field, std::uint64_t first, std::size_t size,
                 T* __restrict out, const Convert& convert) {
  if (field.stride == 0) return void(std::fill_n(out, size, 0));
  const std::byte* start = field.first + first * field.stride;
  visit_integer(field.type, [&]<class Stored>(Stored) {
    const auto gather = [&](std::size_t stride) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < size; ++i) {
        out[i] = static_cast<T>(convert(load_unaligned<Stored>(start + i * stride)));
      }
    };
    // With a constant stride the compiler can use vectors.
    field.stride == sizeof(Stored) ? gather(sizeof(Stored)) : gather(field.stride);
  });
}

/// Saturates.
template <class T>
void read_integers(const field_reader& field, std::uint64_t first, std::size_t size, T* out) {
  read_values(field, first, size, out, [](auto value) { return saturated<T>(value); });
}

/// A coordinate that does not fit becomes 65535, which is outside every sensor.
inline void read_coordinates(const field_reader& field, std::uint64_t first, std::size_t size,
                             std::uint16_t* out) {
  read_values(field, first, size, out, [](auto value) {
    return std::in_range<std::uint16_t>(value) ? static_cast<std::uint16_t>(value) : UINT16_MAX;
  });
}

}  // namespace densefold::detail

namespace densefold::detail::cpu {

/// Makes columns of records with four integer fields, and polarities 0 or 1. It is for ordinary
/// events: times in [0, 2^59), coordinates of 16 bits, and polarities -1, 0 or 1. It returns false,
/// and leaves `out` unspecified, if there are other events or if vectors cannot load such records.
/// The CPU backend's kernels define it, and export it for densefold::io.
[[gnu::visibility("default")]] bool split_records(const event_reader& records, event_columns out);

}  // namespace densefold::detail::cpu
