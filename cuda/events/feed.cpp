#include "cuda/events/feed.hpp"

#include <utility>

#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {
namespace {

/// Long enough for the bus to reach its speed, and short enough for kernels to start early.
constexpr std::uint64_t max_upload_bytes = std::uint64_t{32} << 20;
constexpr std::uint64_t part_alignment = 256;
constexpr std::size_t max_parts = 4;

/// The fields that share a part are those of a record, and have one stride.
std::uint64_t stride_of_part(const event_format& format, std::size_t part) {
  for (const field& each : {format.t, format.x, format.y, format.p}) {
    if (each.stride != 0 && each.part == part) return each.stride;
  }
  return 0;
}

/// The bytes of one part that hold `count` events from `first`.
buffer portion_of(const input& in, std::size_t part, std::uint64_t first, std::uint64_t count) {
  const buffer& whole = in.parts[part];
  const std::uint64_t stride = stride_of_part(in.events, part);
  const std::uint64_t after_last = (in.events.count - first - count) * stride;
  return to_read(whole.data + first * stride, whole.size_bytes - first * stride - after_last,
                 whole.memory);
}

event_reader reader_for(const input& in, const std::array<buffer, max_parts>& parts,
                        std::uint64_t count) {
  input portion{parts, in.encoding, in.events};
  portion.events.count = count;
  return reader_of(portion);
}

}  // namespace

bool is_resident(const input& in) {
  return std::ranges::all_of(in.parts, [](const buffer& part) { return is_resident(part.memory); });
}

void event_feed::begin() {
  static constexpr stream_state fresh{};
  state_ = state_scratch_.reserve<stream_state>(1, device_);
  device_.upload(state_, &fresh, sizeof fresh);
  events_seen_ = 0;
}

const stream_state& event_feed::read_state() {
  device_.download(&host_state_, state_, sizeof host_state_);
  device_.work().wait();
  return host_state_;
}

std::uint64_t event_feed::prepare(const input& in) {
  std::uint64_t most = std::min(in.events.count, device_.chunk_events());
  if (!is_resident(in)) {
    std::uint64_t event_bytes = 0;
    for (std::size_t i = 0; i < in.parts.size(); ++i) event_bytes += stride_of_part(in.events, i);
    most = std::min(most, divide_up(max_upload_bytes, std::max<std::uint64_t>(event_bytes, 1)));

    std::uint64_t buffer_bytes = 0;
    for (std::size_t i = 0; i < in.parts.size(); ++i) {
      buffer_bytes += round_up(portion_of(in, i, 0, most).size_bytes, part_alignment);
    }
    const std::uint64_t second_at = most < in.events.count ? buffer_bytes : 0;
    auto* const start = upload_scratch_.reserve<std::byte>(second_at + buffer_bytes, device_);
    upload_buffers_ = {start, start + second_at};
    // The caller's own work on the stream may still be writing the events.
    device_.work().mark(buffer_free_);
  }
  tile_clocks_ = clock_scratch_.reserve<event_clock>(divide_up(most, tile_events) + 1, device_);
  return most;
}

event_chunk event_feed::next_chunk(const input& in, std::uint64_t first, std::uint64_t count) {
  const std::uint64_t first_index = std::exchange(events_seen_, events_seen_ + count);
  if (!is_resident(in)) return {upload(in, first, count), first_index};
  std::array<buffer, max_parts> parts;
  for (std::size_t i = 0; i < in.parts.size(); ++i) parts.at(i) = portion_of(in, i, first, count);
  return {reader_for(in, parts, count), first_index};
}

event_reader event_feed::upload(const input& in, std::uint64_t first, std::uint64_t count) {
  const stream& uploads = device_.uploads();
  uploads.follow(buffer_free_);
  // The kernels queued by now are the last to read the other buffer.
  device_.work().mark(buffer_free_);

  std::array<buffer, max_parts> parts;
  std::byte* next = upload_buffers_[0];
  for (std::size_t i = 0; i < in.parts.size(); ++i) {
    const buffer portion = portion_of(in, i, first, count);
    device_.upload(next, portion.data, portion.size_bytes, uploads);
    parts.at(i) = to_read(next, portion.size_bytes, memory_kind::device);
    next += round_up(portion.size_bytes, part_alignment);
  }
  uploads.mark(buffer_filled_);
  device_.work().follow(buffer_filled_);
  std::swap(upload_buffers_[0], upload_buffers_[1]);
  return reader_for(in, parts, count);
}

}  // namespace densefold::detail::cuda
