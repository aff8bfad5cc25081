#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "events/plan/slicing.hpp"
#include "events/stream/stream_driver.hpp"

namespace densefold::detail {

/// A stream's slices, as far as they are known. Until the plan is final they run on without end,
/// and a slice is certain once the whole-array call on the events so far would have it.
class stream_plan {
 public:
  stream_plan(std::string_view call, const slicing& rule, std::uint64_t max_windows);

  /// Makes the plan final, given the span and count of the whole stream.
  void settle(const stream_summary& whole);
  void follow(const stream_summary& so_far, std::uint64_t num_delivered);
  void end(const stream_summary& whole, std::uint64_t num_delivered);

  bool is_final() const { return is_final_; }
  bool needs_whole_stream() const { return !is_final_ && rule_.divides_whole(); }
  bool is_certain(std::uint64_t k) const { return k < (is_final_ ? grid_.size : num_certain_); }
  /// Valid once the plan is final, or has followed a stream's first time.
  const slice_grid& grid() const { return grid_; }

  /// The most outputs that are open, or closed and not yet certain, at once.
  std::uint64_t slots_needed(bool slices_overlap) const;

 private:
  slice_grid endless_grid(std::int64_t first_us) const;

  std::string_view call_;
  slicing rule_;
  std::uint64_t max_windows_;
  slice_grid grid_;
  std::uint64_t num_certain_ = 0;
  bool is_final_ = false;
};

/// Holds no events. It steps a backend from one window's edge to the next, as
/// dispatch/operations/stream_step.hpp requires.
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
    stream_summary seen{};  ///< Includes the event that the backend paused at, and any ticks.
    std::uint64_t num_taken = 0;
    std::int64_t reached = INT64_MIN;  ///< All events before this time, or index, are taken.
    bool is_paused = false;
    std::int64_t shift_us = 0;  ///< What clock restarts have added to the times.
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
  void settle_plan(const stream_summary& whole) override { plan_.settle(whole); }
  void end_plan(const stream_summary& whole) override;
  std::optional<events::window> next_window() override;
  stream_summary seen() const override { return pass_.seen; }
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
  operation begun_;  ///< The copy of `op_` that the backend borrows for the whole pass.
  std::array<buffer, 3> arguments_;
  std::vector<slot> slots_;
  bool takes_device_input_ = false;
  pass_state pass_;
};

}  // namespace densefold::detail
