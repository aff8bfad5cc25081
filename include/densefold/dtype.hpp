#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "densefold/version.hpp"

#pragma GCC visibility push(default)
namespace densefold {

/// An element type, in the machine's byte order.
enum class dtype : std::uint8_t {
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
  boolean,
  float16,
};

/// IEEE half precision. A float16 tensor is the float32 one, rounded to the nearest, ties to even;
/// but values saturate at 65504, and counts at 2048, above which float16 skips whole numbers.
struct float16 {
  std::uint16_t bits = 0;

  explicit operator float() const;
};

/// NumPy's name for the type: "int16", "float32", "bool".
std::string_view to_string(dtype type);

/// The inverse of `to_string`. Throws `argument_error` on any other name.
dtype parse_dtype(std::string_view name);

constexpr std::uint32_t size_of(dtype type) {
  using enum dtype;
  if (type == int64 || type == uint64 || type == float64) return 8;
  if (type == int32 || type == uint32 || type == float32) return 4;
  return type == int16 || type == uint16 || type == dtype::float16 ? 2 : 1;
}

constexpr bool is_float(dtype type) {
  return type == dtype::float16 || type == dtype::float32 || type == dtype::float64;
}

template <class T>
  requires((std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::is_same_v<T, float16>)
constexpr dtype dtype_of() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return dtype::boolean;
  } else if constexpr (std::is_same_v<T, float16>) {
    return dtype::float16;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? dtype::float32 : dtype::float64;
  } else {
    const dtype narrowest = std::is_signed_v<T> ? dtype::int8 : dtype::uint8;
    return static_cast<dtype>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
  }
}

}  // namespace densefold
#pragma GCC visibility pop
