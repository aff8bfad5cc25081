#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "events/stream_driver.hpp"
#include "events/stream_plan.hpp"

namespace densefold::detail {

/// Holds no events. It steps a backend from one window's edge to the next, as core/stream_step.hpp
/// requires.
class stepped_stream final : public stream_driver {
 public:
  stepped_stream(const context& like, const recipe& what);
  ~stepped_stream() override { abandon(); }

  bool needs_preview() const override { return plan_.needs_whole_stream(); }
  bool needs_more_preview() const override { return !(what_.slicing.end_us && pass_.seen.times); }
  std::optional<std::uint64_t> total_windows() const override;

 private:
  /// How far one pass has come.
  struct pass_state {
    stream_figures seen{};  ///< With the event that is paused at, and the time that has passed.
    std::uint64_t num_taken = 0;
    std::int64_t reached = INT64_MIN;  ///< All events with a lower key have been taken.
    bool is_paused = false;
    std::int64_t shift_us = 0;  ///< Of the clock's restarts.
    std::uint64_t num_opened = 0;
    std::uint64_t num_closed = 0;
    std::uint64_t num_delivered = 0;
    std::uint64_t num_covered = 0;    ///< Events in the delivered windows.
    std::uint64_t covered_until = 0;  ///< The index past the last of those.
    event_tally tally{};
    evt_state words{};
  };

  /// The indices of the events in a slot's window.
  struct slot {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
  };

  void restart() override;
  void begin_pass(phase wanted, memory_kind input_memory) override;
  void check_memory(memory_kind memory) const override;
  void admit_chunk() override;
  void move_clock(std::int64_t now_us) override;
  void settle_plan(const stream_figures& whole) override { plan_.settle(whole); }
  void end_plan(const stream_figures& whole) override;
  std::optional<events::window> next_window() override;
  stream_figures seen() const override { return pass_.seen; }
  events::stream_report progress() const override;

  void check_room_for_slots(std::uint64_t window_bytes) const;
  void take_until(std::int64_t key);
  void note_time(std::int64_t time_us);
  void open_window(const slice& next);
  void close_window();
  events::window deliver();
  slot& slot_of(std::uint64_t k) { return slots_[k % slots_.size()]; }

  stream_plan plan_;
  accumulate_operation op_;
  operation begun_;  ///< `op_` as the backend has it, which must outlive the pass.
  std::array<buffer, 3> arguments_;
  std::vector<slot> slots_;
  bool takes_device_input_ = false;
  pass_state pass_;
};

}  // namespace densefold::detail
