#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/dispatcher.hpp"
#include "events/chunk_queue.hpp"
#include "events/recipe.hpp"
#include "events/stream_plan.hpp"

namespace densefold::detail {

/// What an `events::stream` is inside. It steps a backend from one window's edge to the next, as
/// core/stream_step.hpp requires. A preview is a pass in which no window opens.
class stream_driver {
 public:
  enum class phase : std::uint8_t { fresh, previewing, previewed, pushing, flushed, failed };

  stream_driver(const context& like, const recipe& what);
  static events::stream open(const context& like, const recipe& what) {
    return events::stream(std::make_unique<stream_driver>(like, what));
  }

  void reset();
  void abandon() noexcept;

  /// `wanted` is `previewing` or `pushing`.
  void lend(const events::view& events, phase wanted);
  void lend(const events::raw_view& packet, phase wanted);
  void tick(std::int64_t now_us);
  void end_preview();
  void end_input();
  /// If this throws, `abandon` must follow.
  std::optional<events::window> next();

  const stream_plan& plan() const { return plan_; }
  /// Whether later events could still change the plan.
  bool needs_more_preview() const { return !(what_.slicing.end_us && pass_.seen.times); }
  const extents& window_shape() const { return window_shape_; }
  dtype output_type() const { return what_.operation.output_type; }
  events::stream_report report() const;

 private:
  /// How far one pass has come.
  struct pass_state {
    stream_figures seen{};  ///< With the event that is paused at, and the time that has passed.
    std::uint64_t num_taken = 0;
    std::int64_t reached = INT64_MIN;  ///< All events with a lower key have been taken.
    bool is_paused = false;
    bool ends_with_tick = false;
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

  void check_not_in_callback() const;
  void check_room_for_slots(std::uint64_t window_bytes) const;
  void check_phase(phase wanted) const;
  void enter(phase wanted, memory_kind input_memory, dtype polarity);
  void admit_chunk();
  void take_until(std::int64_t key);
  void note_time(std::int64_t time_us);
  void open_window(const slice& next);
  void close_window();
  events::window deliver();
  slot& slot_of(std::uint64_t k) { return slots_[k % slots_.size()]; }

  recipe what_;
  extents window_shape_;
  std::string backend_name_;
  context_options options_;
  stream_plan plan_;
  chunk_queue chunks_;

  accumulate_operation op_;
  operation begun_;  ///< `op_` as the backend has it, which must outlive the pass.
  storage output_;
  std::array<buffer, 2> arguments_;
  std::vector<slot> slots_;
  bool takes_device_input_ = false;
  phase phase_ = phase::fresh;
  pass_state pass_;
  std::uint64_t max_events_ = UINT64_MAX;  ///< Those of a preview of the whole stream.
  bool is_handing_over_ = false;

  /// Last, so that its work ends before the memory above is freed. Null after a failure.
  std::unique_ptr<dispatcher> backend_;
};

}  // namespace densefold::detail
