#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>

#include "densefold/dtype.hpp"
#include "densefold/memory.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
void require_equal_sizes(std::size_t t, std::size_t x, std::size_t y, std::size_t p);

/// Whether their elements outlive them, as a span's do, or they are no temporaries.
template <class... Ranges>
concept all_borrowed = (std::ranges::borrowed_range<Ranges> && ...);
}  // namespace densefold::detail

namespace densefold::events {

struct sensor_size {
  std::int32_t width = 0;
  std::int32_t height = 0;

  bool operator==(const sensor_size&) const = default;
};

struct pixel {
  std::int32_t x = 0;
  std::int32_t y = 0;

  bool operator==(const pixel&) const = default;
};

/// One field of every event: integers of any width, or bools, with any alignment. A voxel grid also
/// takes an x and y of float32 or float64.
struct column {
  const void* data = nullptr;
  densefold::dtype dtype = dtype::int64;
  std::uint32_t stride_bytes = 0;  ///< From one event to the next. With 0 the values are adjacent.
};

/// Borrowed events in time order, as columns or as the fields of records. Nothing is copied.
struct view {
  column t{};  ///< Microseconds, within ±2^61.
  column x{};
  column y{};  ///< May be left null, as for audio: every event is then in row 0.
  column p{};  ///< Positive is ON.
  std::uint64_t size = 0;
  memory_kind memory = memory_kind::host;
};

/// As `column` and `view`, for room that is to be written.
struct mutable_column {
  void* data = nullptr;
  densefold::dtype dtype = dtype::int64;
  std::uint32_t stride_bytes = 0;
};

struct mutable_view {
  mutable_column t{};
  mutable_column x{};
  mutable_column y{};  ///< May be left null.
  mutable_column p{};
  std::uint64_t size = 0;
  memory_kind memory = memory_kind::host;
};

/// Events [begin, end). Throws `argument_error` unless begin <= end <= `events.size`.
view subrange(const view& events, std::uint64_t begin, std::uint64_t end);

/// Views four arrays. Throws `argument_error` if their sizes differ.
template <std::ranges::contiguous_range T, std::ranges::contiguous_range X,
          std::ranges::contiguous_range Y, std::ranges::contiguous_range P>
  requires detail::all_borrowed<T, X, Y, P>
view from_columns(T&& t, X&& x, Y&& y, P&& p, memory_kind memory = memory_kind::host) {
  using std::ranges::size;
  detail::require_equal_sizes(size(t), size(x), size(y), size(p));
  const auto whole = []<class Range>(const Range& values) {
    return column{std::ranges::data(values), dtype_of<std::ranges::range_value_t<Range>>()};
  };
  return {whole(t), whole(x), whole(y), whole(p), size(t), memory};
}

/// The same for temporary arrays. The view may be passed to a call, but not kept.
template <std::ranges::contiguous_range T, std::ranges::contiguous_range X,
          std::ranges::contiguous_range Y, std::ranges::contiguous_range P>
  requires(!detail::all_borrowed<T, X, Y, P>)
view from_columns(T&& t DENSEFOLD_BORROWED, X&& x DENSEFOLD_BORROWED, Y&& y DENSEFOLD_BORROWED,
                  P&& p DENSEFOLD_BORROWED, memory_kind memory = memory_kind::host) {
  return from_columns(t, x, y, p, memory);
}

/// Views an array of structs, packed or not, that have members named t, x, y and p.
template <std::ranges::contiguous_range Records>
  requires detail::all_borrowed<Records>
view from_records(Records&& records, memory_kind memory = memory_kind::host) {
  using record = std::ranges::range_value_t<Records>;
  const auto* first = reinterpret_cast<const std::byte*>(std::ranges::data(records));
  const auto member = [first](std::size_t offset, dtype type) {
    return column{first == nullptr ? nullptr : first + offset, type, sizeof(record)};
  };
  return {member(offsetof(record, t), dtype_of<decltype(record::t)>()),
          member(offsetof(record, x), dtype_of<decltype(record::x)>()),
          member(offsetof(record, y), dtype_of<decltype(record::y)>()),
          member(offsetof(record, p), dtype_of<decltype(record::p)>()),
          std::ranges::size(records),
          memory};
}

/// The same for a temporary array.
template <std::ranges::contiguous_range Records>
  requires(!detail::all_borrowed<Records>)
view from_records(Records&& records DENSEFOLD_BORROWED, memory_kind memory = memory_kind::host) {
  return from_records(records, memory);
}

}  // namespace densefold::events
#pragma GCC visibility pop
