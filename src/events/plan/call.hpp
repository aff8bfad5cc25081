#pragma once

#include <optional>

#include "events/plan/sample.hpp"

namespace densefold::detail {

/// One call of a recipe, with or without windows, on events that are all there at once.
class planned_call {
 public:
  /// Adapts `what` to the events. Both must outlive this object.
  planned_call(dispatcher& dispatch, const events::view& events, recipe& what);

  const extents& shape() const { return shape_; }

  /// Call this before reporting a wrong size: a bad event may be its cause, and the better error.
  void throw_on_bad_events() const;

  void run(const mutable_tensor_view& out);

 private:
  void run_windows(const window_plan& windows, const mutable_tensor_view& out);

  dispatcher& dispatch_;
  const events::view& events_;
  const recipe& what_;
  std::optional<planned_sample> sample_;
  std::optional<window_plan> windows_;
  extents shape_;
};

/// Makes one window's tensor, from its checked events.
void run_window(dispatcher& dispatch, const recipe& what, const window_place& place,
                const events::view& events, const mutable_tensor_view& out);

}  // namespace densefold::detail
