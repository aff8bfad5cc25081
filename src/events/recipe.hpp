#pragma once

#include <optional>
#include <string_view>

#include "core/event_operation.hpp"
#include "densefold/context.hpp"
#include "densefold/events/stream.hpp"
#include "densefold/tensor.hpp"
#include "events/slicing.hpp"

namespace densefold::detail {

/// A representation: a slicing, an accumulator and the form of the result. The functions below do
/// all else: checking, surveying, planning, allocating and dispatching.
struct recipe {
  std::string_view call;  ///< The name that errors begin with.
  detail::slicing slicing;
  /// `output_type` is the default. The fields that depend on the events are filled in later.
  accumulate_operation operation;
  bool has_channel_axis = true;
  bool bool_polarity_is_unsigned = false;  ///< Then an OFF event that is a bool weighs +1.
  std::optional<densefold::dtype> dtype;
  std::optional<memory_kind> memory;

  /// Applies `dtype`, and throws if no events could make the recipe right.
  void prepare();
  /// Completes the operation, for these slices and a polarity column of this type.
  accumulate_operation operation_for(const slice_grid& grid, densefold::dtype polarity) const;
  /// What the backend is given for slice k.
  slice slice_of(const slice_grid& grid, std::uint64_t k) const;
  extents shape_of(std::uint64_t num_slices) const;
};

tensor compute(context& ctx, const events::view& events, recipe what);
void compute_into(context& ctx, const events::view& events, recipe what, const tensor_view& out);
extents shape_of(context& ctx, const events::view& events, recipe what);
events::stream open_stream(const context& ctx, recipe what);

}  // namespace densefold::detail
