#include "events/event_input.hpp"

#include <algorithm>
#include <cstdint>

#include "base/errors.hpp"

namespace densefold::detail {
namespace {

/// A column that is present, and the field that will describe it.
struct located_column {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;  ///< Just past the column's first value.
  field* target = nullptr;
};

located_column locate(std::string_view call, char name, const events::column& column, field& target,
                      bool may_be_float = false) {
  if (column.data == nullptr)
    fail<argument_error>(during(call), "the events' column ", name, " is null");
  if (is_float(column.dtype) && (!may_be_float || column.dtype == dtype::float16)) {
    fail<argument_error>(during(call), "the events' column ", name, " is ", to_string(column.dtype),
                         "; expected integers",
                         name == 't'   ? " (microseconds: multiply seconds by 1e6 and round)"
                         : name == 'p' ? ""
                                       : " (float32 and float64 are for a voxel grid with no "
                                         "transform or rectify_map; in a stream, with windows)");
  }
  const std::uint32_t size = size_of(column.dtype);
  if (column.stride_bytes != 0 && column.stride_bytes < size) {
    fail<argument_error>(during(call), "the events' column ", name, " has a stride of ",
                         column.stride_bytes, " bytes, but values of ", size);
  }
  target.stride = std::max(column.stride_bytes, size);
  target.type = column.dtype;
  const auto address = reinterpret_cast<std::uintptr_t>(column.data);
  return {address, address + size, &target};
}

}  // namespace

event_input::event_input(std::string_view call, const events::view& events, coordinates taken) {
  event_format& format = input_.events;
  input_.encoding = encoding::columns;
  format.count = events.size;
  if (events.size == 0) return;

  const bool may_be_float = taken == coordinates::fractional;
  std::array<located_column, 4> located{locate(call, 't', events.t, format.t),
                                        locate(call, 'p', events.p, format.p),
                                        locate(call, 'x', events.x, format.x, may_be_float)};
  const bool has_y = events.y.data != nullptr;
  if (has_y) located[3] = locate(call, 'y', events.y, format.y, may_be_float);
  const std::span columns(located.data(), has_y ? 4 : 3);

  const bool has_one_stride = std::ranges::all_of(
      columns, [&](const located_column& each) { return each.target->stride == format.t.stride; });
  const std::uintptr_t record_begin = std::ranges::min(columns, {}, &located_column::begin).begin;
  const std::uintptr_t record_end = std::ranges::max(columns, {}, &located_column::end).end;
  const bool is_records = has_one_stride && record_end - record_begin <= format.t.stride;

  const auto buffer_of = [&](std::uintptr_t begin, std::uintptr_t end, std::uint64_t stride) {
    std::uint64_t to_last = 0;
    if (__builtin_mul_overflow(events.size - 1, stride, &to_last) || to_last >> 60 != 0) {
      fail<limit_error>(during(call), events.size, " events of ", stride,
                        " bytes cannot fit memory");
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): addresses of unrelated arrays were compared
    return to_read(reinterpret_cast<const void*>(begin), to_last + (end - begin), events.memory);
  };
  if (is_records) {
    for (const located_column& each : columns) each.target->offset = each.begin - record_begin;
    parts_[0] = buffer_of(record_begin, record_end, format.t.stride);
    input_.encoding = encoding::records;
    input_.parts = {parts_.data(), 1};
    return;
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    columns[i].target->part = i;
    parts_[i] = buffer_of(columns[i].begin, columns[i].end, columns[i].target->stride);
  }
  input_.parts = {parts_.data(), columns.size()};
}

void require_equal_sizes(std::size_t t, std::size_t x, std::size_t y, std::size_t p) {
  if (t == x && t == y && t == p) return;
  fail<argument_error>("from_columns: the columns differ in size: t has ", t, " values, x ", x,
                       ", y ", y, " and p ", p);
}

}  // namespace densefold::detail
