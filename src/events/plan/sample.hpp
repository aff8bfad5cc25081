#pragma once

#include "dispatch/dispatcher.hpp"
#include "events/event_input.hpp"
#include "events/plan/recipe.hpp"

namespace densefold::detail {

/// One tensor of a recipe without windows, from events that are all there at once.
class planned_sample {
 public:
  /// Checks the limits. `what` has been adapted to the events, and outlives this.
  planned_sample(dispatcher& dispatch, const events::view& events, const recipe& what);

  extents shape() const { return what_.shape_of(grid_.size); }

  /// Sets the report's tally and windows.
  void run(const mutable_tensor_view& out);

 private:
  void accumulate(const buffer& output);
  void run_in_order(const buffer& output);
  void splat(const input& in, const buffer& output);

  dispatcher& dispatch_;
  const events::view& events_;
  const recipe& what_;
  coordinates taken_;
  event_input input_;
  slice_grid grid_;
  accumulate_operation op_;
};

}  // namespace densefold::detail
