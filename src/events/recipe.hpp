#pragma once

#include <optional>
#include <string_view>

#include "core/event_operation.hpp"
#include "densefold/context.hpp"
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
  std::optional<densefold::dtype> dtype;
  std::optional<memory_kind> memory;
};

tensor compute(context& ctx, const events::view& events, recipe what);
void compute_into(context& ctx, const events::view& events, recipe what, const tensor_view& out);
extents shape_of(context& ctx, const events::view& events, recipe what);

}  // namespace densefold::detail
