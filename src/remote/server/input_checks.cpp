#include <algorithm>
#include <array>

#include "bitmap/checks.hpp"
#include "dispatch/operations/event_math.hpp"
#include "remote/server/checks.hpp"

namespace densefold::detail::remote {
namespace {

void check_bytes(const input_limits& limits, const input& in) {
  require(in.encoding == encoding::bytes && in.parts.size() == limits.num_parts,
          "the push has the wrong encoding or number of buffers");
  for (const buffer& part : in.parts) {
    const std::uint64_t allowed = std::clamp(part.size_bytes, limits.part_bytes,
                                             limits.part_bytes + limits.max_padding_bytes);
    check_buffer("the input", part, access::read, allowed, limits.alignment);
  }
}

void check_order(const event_reader& events) {
  std::int64_t earliest_us = -max_time_us;
  for (std::uint64_t i = 0; i < events.count; ++i) {
    const std::int64_t time_us = events.t[i];
    require(time_us >= earliest_us && time_us <= max_time_us, "its events must be in order");
    earliest_us = time_us;
  }
}

}  // namespace

void check_words(const input& in) {
  const std::size_t size = in.encoding == encoding::evt2 ? sizeof(evt2::word) : sizeof(evt3::word);
  require(in.parts.size() == 1 && in.parts[0].size_bytes % size == 0 && in.events.count == 0,
          "raw words must be whole, in one buffer, and not counted");
}

void check_buffer(std::string_view name, const buffer& given, access wanted,
                  std::uint64_t size_bytes, std::uint64_t alignment) {
  if (given.size_bytes != size_bytes) {
    require(false, concat(name, " has ", given.size_bytes, " bytes; expected ", size_bytes));
  }
  if (size_bytes > 0 && given.is_output != (wanted == access::written)) {
    require(false, concat(name, given.is_output ? " is" : " is not", " marked as an output"));
  }
  if (address_of(given.data) % alignment != 0) {
    require(false, concat(name, " is not aligned to ", alignment));
  }
}

void check_format(const event_format& format, buffers parts, bool takes_fractions) {
  std::array<std::uint64_t, 4> part_bytes{};
  require(parts.size() <= part_bytes.size(), "events have at most four buffers");
  if (format.count == 0) return require(parts.empty(), "no events have no buffers");
  require(format.t.stride != 0 && format.p.stride != 0, "events need times and polarities");
  for (const field* each : {&format.t, &format.x, &format.y, &format.p}) {
    if (each->stride == 0) continue;
    const bool may_be_float = takes_fractions && (each == &format.x || each == &format.y);
    require(!is_float(each->type) || (may_be_float && each->type != dtype::float16),
            "a field of the events has the wrong type");
    require(each->part < parts.size(), "a field of the events is in no buffer");
    const std::uint64_t end = std::uint64_t{each->offset} + size_of(each->type);
    require(end <= each->stride && each->stride == format.stride_of(each->part),
            "a field of the events is not inside its record");
    std::uint64_t& size_bytes = part_bytes[each->part];
    require(parts.size() == 1 || (size_bytes == 0 && each->offset == 0),
            "a column must have a buffer to itself");
    size_bytes = std::max(size_bytes, product_of({format.count - 1, each->stride}) + end);
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    require(part_bytes[i] > 0 && parts[i].size_bytes == part_bytes[i],
            "a buffer of events must end with its last value");
  }
}

void check_input(const input_limits& limits, const input& in) {
  if (!limits.takes_events) return check_bytes(limits, in);
  require(in.encoding == (in.parts.size() == 1 ? encoding::records : encoding::columns),
          "events are records in one buffer, or else columns");
  require(in.events.count >= limits.min_events && in.events.count <= limits.max_events,
          "the push has too few events, or too many");
  check_format(in.events, in.parts, limits.takes_fractions);
  if (limits.needs_order) check_order(reader_of(in));
}

}  // namespace densefold::detail::remote
