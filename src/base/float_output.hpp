#pragma once

// How a value becomes an output's type, for the host and the device.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/host_device.hpp"
#include "densefold/dtype.hpp"

namespace densefold::detail {

template <class To, class From>
DENSEFOLD_HOST_DEVICE inline To with_bits_of(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

/// Rounds with integer arithmetic, since not every instruction set rounds to nearest. It has no
/// branches, so that a loop of these is vectorised.
DENSEFOLD_HOST_DEVICE inline float16 to_float16(float value) {
  constexpr std::int32_t greatest = 0x477F'E000;      // 65504
  constexpr std::int32_t least_normal = 0x3880'0000;  // 2^-14
  constexpr std::int32_t bias_change = (127 - 15) << 23;
  const auto bits = with_bits_of<std::int32_t>(value);
  const std::int32_t size = (bits & INT32_MAX) < greatest ? bits & INT32_MAX : greatest;
  const std::int32_t normal = (size - bias_change + 0xFFF + (size >> 13 & 1)) >> 13;
  // Once 0.5 is added, a float's last bit is worth 2^-24, as a subnormal float16's is.
  const std::int32_t subnormal =
      with_bits_of<std::int32_t>(with_bits_of<float>(size) + 0.5F) & 0x7FF;
  const std::int32_t is_small = (size - least_normal) >> 31;
  return {static_cast<std::uint16_t>((bits >> 16 & 0x8000) | (subnormal & is_small) |
                                     (normal & ~is_small))};
}

template <class Out, class Real>
DENSEFOLD_HOST_DEVICE inline Out to_output(Real value) {
  if constexpr (std::is_same_v<Out, float16>) {
    return to_float16(static_cast<float>(value));
  } else {
    return static_cast<Out>(value);
  }
}

}  // namespace densefold::detail
