#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "densefold/events/decoder.hpp"
#include "events/event_store.hpp"
#include "events/plan/window_plan.hpp"
#include "events/stream/stream_driver.hpp"

namespace densefold::detail {

/// Holds the events of the windows still to come, on the host, and makes each window's tensor as a
/// call on a whole array does. Without windows there is one tensor, made at the end and handed over
/// an item at a time.
class buffered_stream final : public stream_driver {
 public:
  buffered_stream(const context& like, const recipe& what);

  bool needs_preview() const override { return false; }
  bool needs_more_preview() const override { return true; }
  std::optional<std::uint64_t> total_windows() const override;

 private:
  void restart() override;
  void begin_pass(phase wanted, memory_kind input_memory) override;
  void move_clock(std::int64_t now_us) override;
  void settle_plan(const stream_summary& whole) override;
  void end_plan(const stream_summary& whole) override;
  std::optional<events::window> next_window() override;
  stream_summary seen() const override { return held_.summary(); }
  events::stream_report progress() const override;

  /// Appends the next block of the lent chunk to `held_`. Returns false if none is left.
  bool take_block();
  bool load_block();
  void update_plan();
  window_place place_of(std::uint64_t k) const;
  void discard_unneeded();
  void make_tensor();

  /// For listed windows: element k is the index of the earliest-starting window from k on.
  std::vector<std::uint64_t> earliest_from_;
  window_plan plan_;
  std::optional<std::uint64_t> previewed_size_;

  event_store held_;
  events::raw_format raw_format_ = events::raw_format::evt3;
  std::optional<events::decoder> decoder_;
  event_reader lent_events_;
  std::span<const std::byte> lent_words_;
  bool is_lent_managed_ = false;
  detail::coverage coverage_;
  std::uint64_t saturated_ = 0;
  std::uint64_t outside_slices_ = 0;  ///< Without windows: the events that are in no slice.

  mutable_tensor_view tensor_;
  window_place place_;  ///< Where the window in `tensor_` lies among the events.
  std::uint64_t num_made_ = 0;
  std::uint64_t num_delivered_ = 0;
};

}  // namespace densefold::detail
