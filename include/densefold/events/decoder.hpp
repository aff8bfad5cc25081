#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "densefold/events/raw.hpp"
#include "densefold/events/table.hpp"
#include "densefold/events/view.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
struct decoder_access;
}  // namespace densefold::detail

namespace densefold::events {

/// Turns a camera's stream into events, on the calling thread. Packets have no header, and may be
/// cut anywhere, even inside a word. Move-only.
///
/// Events are in the stream's order and as it gives them: times are the sensor's clock, carried on
/// past its wraps, and may step back; coordinates may lie outside the sensor. Polarity is 0 or 1.
class decoder {
 public:
  explicit decoder(raw_format format);
  decoder(decoder&&) noexcept;
  decoder& operator=(decoder&&) noexcept;
  ~decoder();

  /// The events that `packet` completes, as arrays of the types of a `table`. They are valid until
  /// the next call, which reuses their memory. Packets of up to about 100 kB keep that in the
  /// cache. Throws `argument_error` for device memory, and `limit_error` if memory runs out.
  view decode(bytes_view packet) DENSEFOLD_BORROWED;

  /// As `decode` above, and also appends the packet's triggers to `triggers`.
  view decode(bytes_view packet, std::vector<trigger>& triggers) DENSEFOLD_BORROWED;

  /// As `decode`, but appends the events to a table.
  void decode_into(bytes_view packet, table& events);

  /// The totals over all packets since the start or `reset`.
  raw_tally tally() const;

  /// As `stream_report::camera_time_us`.
  std::optional<std::int64_t> camera_time_us() const;

  /// Makes ready for another stream.
  void reset();

 private:
  friend struct detail::decoder_access;
  class state;
  std::unique_ptr<state> state_;
};

}  // namespace densefold::events
#pragma GCC visibility pop
