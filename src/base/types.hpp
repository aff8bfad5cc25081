#pragma once

#include <cstdint>

#include "densefold/dtype.hpp"

namespace densefold::detail {

/// Calls `visit` with a zero of the type named: float32 or float64.
template <class Visitor>
decltype(auto) visit_float(dtype type, Visitor&& visit) {
  if (type == dtype::float32) return visit(float{});
  return visit(double{});
}

/// The same, with float16 too, which has no arithmetic.
template <class Visitor>
decltype(auto) visit_float_output(dtype type, Visitor&& visit) {
  if (type == dtype::float16) return visit(float16{});
  return visit_float(type, visit);
}

/// The same for an integer type. Bools are bytes.
template <class Visitor>
decltype(auto) visit_integer(dtype type, Visitor&& visit) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
  switch (type) {
    case dtype::int8: return visit(std::int8_t{});
    case dtype::int16: return visit(std::int16_t{});
    case dtype::int32: return visit(std::int32_t{});
    case dtype::int64: return visit(std::int64_t{});
    case dtype::uint16: return visit(std::uint16_t{});
    case dtype::uint32: return visit(std::uint32_t{});
    case dtype::uint64: return visit(std::uint64_t{});
    default: return visit(std::uint8_t{});
  }
  // NOLINTEND(bugprone-branch-clone)
}

/// Any type but float16.
template <class Visitor>
decltype(auto) visit_dtype(dtype type, Visitor&& visit) {
  if (is_float(type)) return visit_float(type, visit);
  return visit_integer(type, visit);
}

/// Any type.
template <class Visitor>
decltype(auto) visit_output(dtype type, Visitor&& visit) {
  if (type == dtype::float16) return visit(float16{});
  return visit_dtype(type, visit);
}

}  // namespace densefold::detail
