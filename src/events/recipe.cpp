#include "events/recipe.hpp"

#include <algorithm>

#include "core/fail.hpp"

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

}  // namespace

void recipe::prepare() {
  operation.output_type = dtype.value_or(operation.output_type);
  operation.axis = slicing.axis();
  validate(call, operation);
  validate(call, slicing);
}

accumulate_operation recipe::operation_for(const slice_grid& grid,
                                           densefold::dtype polarity) const {
  accumulate_operation op = operation;
  op.off_is_negative = !bool_polarity_is_unsigned || polarity != dtype::boolean;
  if (const auto* steps = std::get_if<voxel_steps>(&grid.pattern)) {
    op.scale = steps->scale;
    op.span = steps->span;
  }
  return op;
}

slice recipe::slice_of(const slice_grid& grid, std::uint64_t k) const {
  slice result = grid[k];
  // What windows share is already in the memory that carries over.
  if (operation.accumulator == accumulator::latest && k > 0) {
    result.begin = std::max(result.begin, grid[k - 1].end);
  }
  return result;
}

extents recipe::shape_of(std::uint64_t num_slices) const {
  const auto outputs = static_cast<std::int64_t>(num_slices);
  const auto [width, height] = operation.sensor;
  return has_channel_axis ? extents{outputs, operation.channels, height, width}
                          : extents{outputs, height, width};
}

}  // namespace densefold::detail
