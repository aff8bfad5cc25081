#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "densefold/events/decoder.hpp"
#include "densefold/events/filter.hpp"
#include "events/stream/event_history.hpp"

namespace densefold::detail {

/// What a stream with filters or a history does to a chunk before its job: it decodes the chunk,
/// filters it, and adds it to the history. All of that is on the host, whatever the backend, since
/// a packet is too small to be worth a round trip for each step.
class live_input {
 public:
  /// `what` is the stream's recipe for `options`. It outlives this.
  live_input(const context& like, const events::representation& options, const recipe& what,
             const events::live_options& live);

  void reset();

  /// These return the events that the filters keep, valid until the next push. The chunk has been
  /// checked. After an exception, call `reset`.
  events::view push(const events::view& events);
  events::view push(const events::raw_view& packet);
  void tick(std::int64_t now_us);

  /// The latest time that the filters have seen, kept or not, or else `no_time`.
  std::int64_t filtered_to_us() const;
  std::span<const events::trigger> triggers() const { return triggers_; }
  event_history& history() { return *history_; }
  void add_to(events::stream_report& report) const;

 private:
  events::view filter(const events::view& events);
  /// What the filters have added to the times, for clock restarts.
  std::int64_t shift_us() const;

  const recipe& what_;
  context host_;
  std::optional<events::decoder> decoder_;
  events::raw_format format_{};
  std::uint64_t num_raw_bytes_ = 0;
  std::vector<events::trigger> triggers_;
  events::stored downloaded_;

  std::vector<events::chunk_filter> filters_;
  std::uint64_t num_filtered_ = 0;

  std::unique_ptr<event_history> history_;
};

}  // namespace densefold::detail
