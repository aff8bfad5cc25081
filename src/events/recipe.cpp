#include "events/recipe.hpp"

#include <algorithm>
#include <array>

#include "core/dispatcher.hpp"
#include "core/event_math.hpp"
#include "core/fail.hpp"
#include "events/event_input.hpp"
#include "events/faults.hpp"

namespace densefold::detail {
namespace {

void validate(std::string_view call, const accumulate_operation& op) {
  const auto [width, height] = op.sensor;
  if (width < 1 || height < 1) {
    fail<argument_error>(call, ": the sensor is ", width, "x", height, "; expected at least 1x1");
  }
  if (width > max_sensor_side || height > max_sensor_side ||
      std::int64_t{width} * height > max_sensor_pixels) {
    fail<limit_error>(call, ": the sensor is ", width, "x", height, "; the fixed limits are ",
                      max_sensor_side, " on a side and 2^26 pixels");
  }
  if (op.rules.max_backstep_us < 0 || op.rules.max_gap_us < 0) {
    fail<argument_error>(call, ": max_backstep_us is ", op.rules.max_backstep_us,
                         " and max_gap_us ", op.rules.max_gap_us, "; neither may be negative");
  }
  const bool counts = op.accumulator == accumulator::count;
  if (counts ? op.output_type == dtype::boolean : !is_float(op.output_type)) {
    fail<argument_error>(call, ": the output type is ", to_string(op.output_type), "; expected ",
                         counts ? "an integer or float type" : "float32 or float64");
  }
}

/// One call, from its checks to its report.
class planned_call {
 public:
  planned_call(context& ctx, const events::view& events, recipe& what)
      : dispatcher_(dispatcher::start_call(ctx)),
        call_(what.call),
        op_(what.operation),
        events_(call_, events) {
    op_.output_type = what.dtype.value_or(op_.output_type);
    op_.axis = what.slicing.axis();
    op_.expected_events = events.size;
    validate(call_, op_);
    validate(call_, what.slicing);
    grid_ = plan_slices(what.slicing, measure(what.slicing));
    check_limits();

    const auto outputs = static_cast<std::int64_t>(grid_.size);
    const auto [width, height] = op_.sensor;
    shape_ = what.has_channel_axis ? extents{outputs, op_.channels, height, width}
                                   : extents{outputs, height, width};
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
    grid_.write(slices);
    if (result.windows.capacity() < slices.size()) ++result.costs.allocations;
    result.windows.resize(slices.size());
    std::ranges::transform(slices, result.windows.begin(),
                           [](const slice& each) { return interval{each.begin, each.end}; });
    if (op_.accumulator == accumulator::latest) {
      // What windows share is already in the memory that carries over.
      for (std::size_t k = 1; k < slices.size(); ++k) {
        slices[k].begin = std::max(slices[k].begin, slices[k - 1].end);
      }
    }
    result.events = accumulate(slices, to_write(out.data, out.size_bytes(), out.memory));
  }

 private:
  stream_extent measure(const slicing& rule) {
    const auto count = static_cast<std::int64_t>(events_.get().events.count);
    if (count == 0 || rule.need() == input_need::one_pass) {
      const std::int64_t start = rule.start_us.value_or(rule.end_us.value_or(0));
      return {start, rule.end_us.value_or(start), count};
    }
    const survey_result found =
        dispatcher_.run(survey_operation{op_.rules}, {}, events_.get()).survey;
    if (!is_valid_time(found.first_us) || !is_valid_time(found.latest_us)) blame_events_first();
    const std::int64_t start =
        rule.start_us.value_or(std::min(found.first_us, rule.end_us.value_or(INT64_MAX)));
    return {start, rule.end_us.value_or(std::max(found.latest_us, start)), count};
  }

  void check_limits() {
    if (const std::uint64_t limit = dispatcher_.options().max_windows; grid_.size > limit) {
      blame_events_first();
      fail<limit_error>(call_, ": there would be ", grid_.size,
                        " windows or bins, past the limit of ", limit,
                        "; ask for fewer, or raise max_windows");
    }
    const auto* steps = std::get_if<voxel_steps>(&grid_.pattern);
    if (steps == nullptr) return;
    if (std::int64_t bound = 0; __builtin_mul_overflow(op_.expected_events, steps->span, &bound)) {
      blame_events_first();
      fail<limit_error>(call_, ": ", op_.expected_events, " events times a span of ", steps->span,
                        " us reaches 2^63, past which sums are not exact; split the stream");
    }
    op_.scale = steps->scale;
    op_.span = steps->span;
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
  std::string_view call_;
  accumulate_operation& op_;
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
