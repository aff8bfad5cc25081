#pragma once

#include <cstdint>
#include <span>

#include "base/errors.hpp"
#include "densefold/events/view.hpp"

namespace densefold::detail {

/// A view whose columns are arrays of the types of an `events::table`, as readers give.
struct table_columns {
  explicit table_columns(const events::view& events)
      : t(array_of<std::int64_t>(events.t, events.size)),
        x(array_of<std::uint16_t>(events.x, events.size)),
        y(array_of<std::uint16_t>(events.y, events.size)),
        p(array_of<std::int8_t>(events.p, events.size)) {}

  std::span<const std::int64_t> t;
  std::span<const std::uint16_t> x;
  std::span<const std::uint16_t> y;
  std::span<const std::int8_t> p;

 private:
  template <class T>
  static std::span<const T> array_of(const events::column& column, std::uint64_t size) {
    if (size == 0) return {};
    const bool is_adjacent = column.stride_bytes == 0 || column.stride_bytes == sizeof(T);
    if (column.data == nullptr || column.dtype != dtype_of<T>() || !is_adjacent ||
        reinterpret_cast<std::uintptr_t>(column.data) % alignof(T) != 0) {
      fail<argument_error>("the events must be arrays of int64 t, uint16 x and y, and int8 p");
    }
    return {static_cast<const T*>(column.data), size};
  }
};

}  // namespace densefold::detail
