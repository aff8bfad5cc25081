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

/// What an `events::stream` is inside: the order of its calls, and what it owns. How windows are
/// made is up to a `stepped_stream` or a `buffered_stream`. A preview is a pass that makes none.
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
  /// For the chunk that was just loaded.
  virtual void admit_chunk() {}
  virtual void move_clock(std::int64_t now_us) = 0;
  /// A preview has found these figures of the whole stream.
  virtual void settle_plan(const stream_figures& whole) = 0;
  /// The stream has ended, with these figures.
  virtual void end_plan(const stream_figures& whole) = 0;
  virtual std::optional<events::window> next_window() = 0;
  /// Of this pass.
  virtual stream_figures seen() const = 0;
  /// All but the backend, its costs and the partial bytes.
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
  /// Null after a failure. Closing it waits for its work, so it goes before any memory does.
  std::unique_ptr<dispatcher> backend_;

 private:
  void check_not_in_callback() const;
  void check_phase(phase wanted) const;
  template <class Action>
  void move_to(phase after, const Action& action);
  void enter(phase wanted, const events::view& first);

  // What `what_` borrows.
  std::vector<interval> listed_windows_;
  std::vector<std::int64_t> window_ends_;
  std::vector<std::int64_t> slice_ends_;
  std::vector<float> rectify_map_;

  extents window_shape_;
  interval asked_times_;
  interval needed_times_;
  std::string backend_name_;
  backend_capabilities capabilities_;
  thread_pool pool_;  ///< The context's.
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
