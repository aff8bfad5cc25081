#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "densefold/events/stream.hpp"
#include "dispatch/dispatcher.hpp"
#include "events/plan/recipe.hpp"
#include "events/stream/chunk_queue.hpp"

namespace densefold::detail {

/// Implements `events::stream`: it checks the order of calls, and owns the backend and the output.
/// `stepped_stream` or `buffered_stream` makes the windows. A preview is a pass that makes none.
class stream_driver {
 public:
  enum class phase : std::uint8_t { fresh, previewing, previewed, pushing, flushed, failed };

  static events::stream open(const context& like, const recipe& what);
  stream_driver(const stream_driver&) = delete;
  stream_driver& operator=(const stream_driver&) = delete;
  virtual ~stream_driver() = default;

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

  virtual bool needs_preview() const = 0;
  /// Whether later events could still change the plan.
  virtual bool needs_more_preview() const = 0;
  virtual std::optional<std::uint64_t> total_windows() const = 0;
  const extents& window_shape() const { return window_shape_; }
  dtype output_type() const { return what_.output_type(); }
  events::stream_report report() const;

  // For the pipeline, which decides from these what to read of a file, and how.
  const recipe& what() const { return what_; }
  const context_options& options() const { return options_; }
  backend_capabilities capabilities() const { return capabilities_; }
  unsigned num_threads() const { return pool_.size(); }
  interval asked_times() const { return asked_times_; }
  interval needed_times() const { return needed_times_; }

 protected:
  stream_driver(const context& like, recipe what, const extents& window_shape);

  /// Forgets the plan and the pass.
  virtual void restart() = 0;
  /// `input_memory` is that of the first chunk.
  virtual void begin_pass(phase wanted, memory_kind input_memory) = 0;
  /// Throws, and changes nothing, unless the pass can go on in this memory.
  virtual void check_memory(memory_kind) const {}
  /// Throws if the chunk that was just loaded would take the stream past a limit.
  virtual void admit_chunk() {}
  virtual void move_clock(std::int64_t now_us) = 0;
  /// Called when a preview has found the span and count of the whole stream.
  virtual void settle_plan(const stream_summary& whole) = 0;
  /// Called when the input has ended, with its final span and count.
  virtual void end_plan(const stream_summary& whole) = 0;
  virtual std::optional<events::window> next_window() = 0;
  /// The span and count of the events that this pass has seen so far.
  virtual stream_summary seen() const = 0;
  /// The report, except for `backend`, `costs` and `partial_bytes`, which `report` adds.
  virtual events::stream_report progress() const = 0;

  /// Throws if a pass has more events than its preview had.
  void check_against_preview(std::uint64_t num_seen) const;
  /// Makes `output_` hold so many bytes, where the options say or else where the input is.
  buffer reserve_output(std::uint64_t size_bytes, memory_kind input_memory);

  recipe what_;
  context_options options_;
  chunk_queue chunks_;
  phase phase_ = phase::fresh;
  storage output_;
  /// Null after a failure. Destroy it before any memory that it uses: that waits for its work.
  std::unique_ptr<dispatcher> backend_;

 private:
  void check_not_in_callback() const;
  void check_phase(phase wanted) const;
  template <class Action>
  void move_to(phase after, const Action& action);
  void enter(phase wanted, const events::view& first);

  // Copies of the caller's arrays. The spans in `what_` point into these.
  std::vector<interval> listed_windows_;
  std::vector<std::int64_t> window_ends_;
  std::vector<std::int64_t> slice_ends_;
  std::vector<float> rectify_map_;

  extents window_shape_;
  interval asked_times_;
  interval needed_times_;
  std::string backend_name_;
  backend_capabilities capabilities_;
  thread_pool pool_;  ///< Shared with the context that opened the stream.
  std::uint64_t max_events_ = UINT64_MAX;
  std::optional<std::uint64_t> count_at_tick_;
  bool is_handing_over_ = false;
};

/// A stream's private steps, for code that pulls windows. After `lend` or `end_input`, call `next`
/// until it gives nothing. If that throws, or the input goes away, call `abandon`.
struct stream_access {
  static const stream_driver& driver(const events::stream& source) { return *source.driver_; }
  static void lend(events::stream& target, const auto& chunk) { target.lend(chunk); }
  static void end_input(events::stream& target) { target.end_input(); }
  static std::optional<events::window> next(events::stream& source) { return source.next(); }
  static void abandon(events::stream& target) { target.abandon(); }
};

}  // namespace densefold::detail
