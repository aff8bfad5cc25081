// A recipe, on events that are all there at once.

#include <array>

#include "core/dispatcher.hpp"
#include "core/event_math.hpp"
#include "core/fail.hpp"
#include "events/event_input.hpp"
#include "events/faults.hpp"
#include "events/limits.hpp"
#include "events/recipe.hpp"

namespace densefold::detail {
namespace {

/// One call, from its checks to its report.
class planned_call {
 public:
  planned_call(context& ctx, const events::view& events, recipe& what)
      : dispatcher_(dispatcher::start_call(ctx)),
        what_(what),
        call_(what.call),
        events_(call_, events) {
    what.prepare();
    what.operation.expected_events = events.size;
    what.operation.is_one_push = true;
    op_ = what.operation;
    grid_ = plan_slices(what.slicing, measure());
    const accumulate_operation planned = what.operation_for(grid_, events.p.dtype);
    try {
      check_window_count(call_, grid_.size, dispatcher_.options().max_windows);
      check_exact_sums(call_, events.size, planned.span);
    } catch (const limit_error&) {
      blame_events_first();
      throw;
    }
    op_ = planned;
    shape_ = what.shape_of(grid_.size);
  }

  const extents& shape() const { return shape_; }

  void admit_new_output() {
    const std::uint64_t size_bytes = shape_.num_elements() * size_of(op_.output_type);
    if (size_bytes > dispatcher_.options().max_output_bytes) blame_events_first();
    dispatcher_.admit_output(call_, size_bytes);
  }

  void check_output(const tensor_view& out) {
    if (out.shape != shape_) {
      blame_events_first();
      fail<argument_error>(call_, ": the output's shape is ", to_string(out.shape), "; expected ",
                           to_string(shape_));
    }
    if (out.dtype != op_.output_type) {
      fail<argument_error>(call_, ": the output is ", to_string(out.dtype),
                           ", but the options ask for ", to_string(op_.output_type));
    }
    if (out.data == nullptr ||
        reinterpret_cast<std::uintptr_t>(out.data) % size_of(out.dtype) != 0) {
      fail<argument_error>(call_, ": the output's address is null, or not aligned for ",
                           to_string(out.dtype));
    }
  }

  void run(const tensor_view& out) {
    report& result = dispatcher_.report();
    const std::span slices(dispatcher_.plan_scratch().reserve<slice>(grid_.size, result.costs),
                           grid_.size);
    if (result.windows.capacity() < slices.size()) ++result.costs.allocations;
    result.windows.resize(slices.size());
    for (std::size_t k = 0; k < slices.size(); ++k) {
      slices[k] = what_.slice_of(grid_, k);
      result.windows[k] = {grid_[k].begin, slices[k].end};
    }
    result.events = accumulate(slices, to_write(out.data, out.size_bytes(), out.memory));
  }

 private:
  stream_figures measure() {
    const std::uint64_t count = events_.get().events.count;
    if (count == 0 || what_.slicing.need() == input_need::one_pass) return {std::nullopt, count};
    const survey_result found =
        dispatcher_.run(survey_operation{op_.rules}, {}, events_.get()).survey;
    if (!is_valid_time(found.first_us) || !is_valid_time(found.latest_us)) blame_events_first();
    return {interval{found.first_us, found.latest_us + 1}, count};
  }

  /// A wrong time makes sizes wrong, and is then the error worth reporting.
  void blame_events_first() { accumulate({}, to_write(nullptr, 0)); }

  event_tally accumulate(std::span<const slice> slices, const buffer& output) {
    const std::array arguments{to_read(slices.data(), slices.size_bytes()), output};
    const outcome& result = dispatcher_.run(op_, arguments, events_.get());
    if (result.fault.kind != fault_kind::none) throw_fault(call_, op_, result.fault);
    return result.tally;
  }

  dispatcher& dispatcher_;
  const recipe& what_;
  std::string_view call_;
  accumulate_operation op_;
  event_input events_;
  slice_grid grid_;
  extents shape_;
};

}  // namespace

tensor compute(context& ctx, const events::view& events, recipe what) {
  planned_call call(ctx, events, what);
  call.admit_new_output();
  tensor out(ctx, call.shape(), what.operation.output_type, what.memory.value_or(events.memory));
  call.run(out);
  return out;
}

void compute_into(context& ctx, const events::view& events, recipe what, const tensor_view& out) {
  what.operation.output_type = out.dtype;
  planned_call call(ctx, events, what);
  call.check_output(out);
  call.run(out);
}

extents shape_of(context& ctx, const events::view& events, recipe what) {
  return planned_call(ctx, events, what).shape();
}

}  // namespace densefold::detail
