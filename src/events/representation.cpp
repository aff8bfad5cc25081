// The public calls, which are the same for every representation.

#include "densefold/events/representation.hpp"

#include "events/plan/call.hpp"
#include "events/plan/checks.hpp"

namespace densefold::events {

using namespace densefold::detail;

tensor compute(context& ctx, const view& events, const representation& what) {
  dispatcher& dispatch = dispatcher::start_call(ctx);
  recipe made = prepared_recipe(what);
  planned_call call(dispatch, events, made);
  const std::uint64_t size_bytes = call.shape().num_elements() * size_of(made.output_type());
  if (size_bytes > dispatch.options().max_output_bytes) call.blame_events_first();
  dispatch.admit_output(made.call, size_bytes);
  tensor out(ctx, call.shape(), made.output_type(), made.memory.value_or(events.memory));
  call.run(out);
  return out;
}

void compute_into(context& ctx, const view& events, const representation& what,
                  const mutable_tensor_view& out) {
  dispatcher& dispatch = dispatcher::start_call(ctx);
  recipe made = prepared_recipe(what, out.dtype);
  planned_call call(dispatch, events, made);
  if (out.shape != call.shape()) call.blame_events_first();
  check_output(made.call, out, call.shape(), made.output_type());
  call.run(out);
}

extents shape_of(context& ctx, const view& events, const representation& what) {
  dispatcher& dispatch = dispatcher::start_call(ctx);
  recipe made = prepared_recipe(what);
  return planned_call(dispatch, events, made).shape();
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define DENSEFOLD_NAMED_CALLS(name, options_type)                                       \
  tensor name(context& ctx, const view& events, const options_type& options) {          \
    return compute(ctx, events, options);                                               \
  }                                                                                     \
  void name##_into(context& ctx, const view& events, const options_type& options,       \
                   const mutable_tensor_view& out) {                                    \
    compute_into(ctx, events, options, out);                                            \
  }                                                                                     \
  extents name##_shape(context& ctx, const view& events, const options_type& options) { \
    return shape_of(ctx, events, options);                                              \
  }                                                                                     \
  stream stream_##name(const context& ctx, const options_type& options) {               \
    return open_stream(ctx, options);                                                   \
  }
// NOLINTEND(bugprone-macro-parentheses)

DENSEFOLD_NAMED_CALLS(voxel_grid, voxel_options)
DENSEFOLD_NAMED_CALLS(frames, frame_options)
DENSEFOLD_NAMED_CALLS(time_surface, surface_options)
DENSEFOLD_NAMED_CALLS(stacked_histogram, histogram_options)
DENSEFOLD_NAMED_CALLS(mixed_density, density_options)
DENSEFOLD_NAMED_CALLS(tore, tore_options)
DENSEFOLD_NAMED_CALLS(bina_rep, bina_rep_options)
DENSEFOLD_NAMED_CALLS(hats, hats_options)

}  // namespace densefold::events
