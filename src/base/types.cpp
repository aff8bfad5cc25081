#include <algorithm>
#include <array>
#include <cmath>

#include "base/errors.hpp"
#include "densefold/dtype.hpp"
#include "densefold/memory.hpp"

namespace densefold {
namespace {

// Both in the order of their enumerations.
constexpr std::array<std::string_view, 12> dtype_names = {
    "int8",   "int16",  "int32",   "int64",   "uint8", "uint16",
    "uint32", "uint64", "float32", "float64", "bool",  "float16"};
constexpr std::array<std::string_view, 5> memory_names = {"host", "pinned", "device", "managed",
                                                          "shared"};

}  // namespace

float16::operator float() const {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  float size = std::ldexp(static_cast<float>(exponent == 0 ? fraction : 1024 + fraction),
                          std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

std::string_view to_string(memory_kind memory) {
  return memory_names.at(static_cast<std::size_t>(memory));
}

std::string_view to_string(dtype type) { return dtype_names.at(static_cast<std::size_t>(type)); }

dtype parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(dtype_names, name);
  if (found == dtype_names.end()) {
    detail::fail<argument_error>("unknown type \"", name,
                                 "\": expected a name such as uint8, int16 or float32");
  }
  return static_cast<dtype>(found - dtype_names.begin());
}

}  // namespace densefold
