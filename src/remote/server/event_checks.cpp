#include <algorithm>

#include "dispatch/operations/event_math.hpp"
#include "events/plan/recipe.hpp"
#include "remote/server/checks.hpp"

namespace densefold::detail::remote {
namespace {

constexpr std::string_view served_events = "the server refused an operation";
constexpr time_bounds valid_times{-max_time_us, max_time_us};

/// An operation that keeps nothing for each pixel may be given the largest of sensors.
void check_picture(events::sensor_size size, bool has_cells = true) {
  validate_range(served_events, "a picture's width", size.width, 1, max_sensor_side);
  validate_range(served_events, "a picture's height", size.height, 1, max_sensor_side);
  require(!has_cells || std::int64_t{size.width} * size.height <= max_sensor_pixels,
          "a picture has too many pixels");
}

/// The sensor, the remap and its table.
template <class Operation>
void check_geometry(const Operation& op, buffers arguments, bool has_cells = true) {
  check_picture(op.sensor, has_cells || op.remap.has_table());
  const buffer given = arguments.size() > Operation::table ? arguments[Operation::table] : buffer{};
  if (!op.remap.has_table()) {
    return require(!op.remap.has_mask && given.size_bytes == 0, "a table or mask has no picture");
  }
  check_picture(op.remap.size);
  const auto [width, height] = op.sensor;
  const std::int32_t mask_words = op.remap.has_mask ? (width * height + 31) / 32 : 0;
  const std::span table =
      check_array<std::int32_t>("the table", given, access::read, width + height + mask_words);
  const auto lies_within = [](std::span<const std::int32_t> places, std::int32_t side) {
    return std::ranges::all_of(places, [=](std::int32_t at) { return at >= -1 && at < side; });
  };
  require(lies_within(table.first(width), op.remap.size.width) &&
              lies_within(table.subspan(width, height), op.remap.size.height),
          "the table leads outside the picture");
}

void check_tensor(const buffer& output, std::uint64_t num_values, dtype type) {
  check_buffer("the output", output, access::written, product_of({num_values, size_of(type)}),
               size_of(type));
}

void check_accumulator(const accumulate_operation& op) {
  const auto is = [&](accumulator kind) { return op.accumulator == kind; };
  const bool is_signed = is(accumulator::weighted) || is(accumulator::net);
  validate_range(served_events, "channels", op.channels, 1, is_signed ? 1 : 2);
  validate_range(served_events, "depth", op.depth, 1, is(accumulator::recent) ? 32 : 1);
  validate_range(served_events, "cutoff", op.cutoff, 0, -INT8_MIN);
  validate_range(served_events, "scale", op.scale, 0, INT64_MAX);
  validate_range(served_events, "span", op.span, 1, INT64_MAX);
  validate_tau(served_events, op.tau_us);
  require(is(accumulator::count) ? op.output_type != dtype::boolean
          : is(accumulator::net) ? op.output_type == dtype::int8
                                 : is_float(op.output_type),
          "the output's type does not suit the accumulator");
  require(!op.wraps || is(accumulator::net) || op.output_type == dtype::uint8,
          "only 8-bit outputs wrap");
  require(is(accumulator::count) || op.axis == slice_axis::time, "only counts go by index");
}

void check_slices(const accumulate_operation& op, std::span<const slice> slices) {
  slice before{INT64_MIN, INT64_MIN};
  for (const slice& each : slices) {
    check_slice(each);
    const std::int64_t earliest = op.accumulator == accumulator::count ? before.begin : before.end;
    require(each.begin >= earliest && each.end >= before.end, "the slices are out of order");
    before = each;
  }
}

}  // namespace

void check_slice(const slice& next) {
  constexpr std::int64_t bound = 2 * max_time_us;
  require(-bound <= next.begin && next.begin <= next.end && next.end <= bound &&
              -bound <= next.anchor && next.anchor <= bound && next.fraction >= 0 &&
              next.fraction < 1,
          "a slice is out of range");
}

input_limits check_operation(const survey_operation& op, buffers arguments) {
  require(arguments.empty(), "a survey takes no arguments");
  validate(served_events, op.rules);
  return {.takes_events = true};
}

input_limits check_operation(const accumulate_operation& op, buffers arguments) {
  require(arguments.size() == 2 || arguments.size() == 3, "an accumulation takes 2 or 3 arguments");
  const std::span slices =
      check_array<slice>("slices", arguments[accumulate_operation::slices], access::read);
  require(op.slots == 0 || (slices.empty() && !op.is_one_push),
          "a stream has no slices in advance, and many pushes");
  const std::uint64_t num_outputs = std::max<std::uint64_t>(op.slots, slices.size());
  const bool is_count = op.accumulator == accumulator::count;
  check_geometry(op, arguments, num_outputs > 0 || !is_count);
  validate(served_events, op.rules);
  check_accumulator(op);
  check_slices(op, slices);
  check_tensor(arguments[accumulate_operation::output], product_of({num_outputs, op.values()}),
               op.output_type);
  return {.takes_events = true,
          .takes_raw_words = true,
          .state_bytes = is_count ? 0 : sizeof(std::int64_t) * op.values()};
}

input_limits check_operation(const splat_operation& op, buffers arguments) {
  require(arguments.size() == 3, "a splat takes three arguments");
  check_geometry(op, arguments);
  require(is_float(op.output_type), "a splat makes floats");
  validate_range(served_events, "bins", op.bins, 1, INT32_MAX);
  validate_range(served_events, "scale", op.scale, 0, op.bins);
  validate_range(served_events, "origin", op.origin, -max_time_us, max_time_us);
  validate_range(served_events, "span", op.span, 1, 2 * max_time_us + 1);
  product_of({static_cast<std::uint64_t>(op.scale + 1), static_cast<std::uint64_t>(op.span)});
  const buffer& map = arguments[splat_operation::map];
  const bool has_map = map.size_bytes > 0;
  require(has_map || !op.remap.has_table(), "fractional coordinates cannot go through a table");
  check_array<float>("the map", map, access::read,
                     has_map ? std::uint64_t{2} * op.sensor.width * op.sensor.height : 0);
  check_tensor(arguments[splat_operation::output], op.bins * op.pixels(), op.output_type);
  return {.takes_events = true,
          .takes_fractions = !has_map,
          .max_events = INT32_MAX,
          .ordered_within = time_bounds{op.origin, op.origin + op.span},
          .state_bytes = sizeof(std::int64_t) * op.pixels()};
}

input_limits check_operation(const hats_operation& op, buffers arguments) {
  require(arguments.size() == 2, "patches take two arguments");
  check_geometry(op, arguments);
  require(is_float(op.output_type), "patches are floats");
  validate_range(served_events, "cell_size", op.cell_size, 1, max_sensor_side);
  validate_range(served_events, "patch_size", op.patch_size, 1, op.cell_size);
  require(op.patch_size % 2 == 1, "a patch has a centre");
  validate_range(served_events, "max_age_us", op.max_age_us, 0, INT64_MAX);
  validate_tau(served_events, op.tau_us);
  check_tensor(arguments[hats_operation::output], product_of({op.groups(), op.patch_values()}),
               op.output_type);
  return {.takes_events = true, .max_events = INT32_MAX, .ordered_within = valid_times};
}

input_limits check_operation(const filter_operation& op, buffers arguments) {
  require(!arguments.empty(), "a filter lacks its table");
  const bool filters_noise = op.noise_filter != noise_filter::none;
  check_geometry(op, arguments, filters_noise);
  validate_range(served_events, "reach_us", op.reach_us, 0, max_time_us + 1);
  require(op.time_factor > 0 && op.time_factor <= 1, "time_factor is out of range");
  require(filters_noise || op.first == 0, "events are skipped, but no noise filter needs them");
  const buffers outputs = arguments.subspan(filter_operation::first_part);
  check_format(op.output, outputs, false);
  require(std::ranges::all_of(outputs, &buffer::is_output), "an output is not marked as one");

  const std::uint64_t count = op.first + op.output.count;
  input_limits limits{.takes_events = true, .min_events = count, .max_events = count};
  if (!filters_noise) return limits;
  require(op.first <= INT32_MAX && count <= INT32_MAX, "there are too many events");
  limits.ordered_within = valid_times;
  limits.state_bytes = sizeof(std::int64_t) * op.sensor.width * op.sensor.height;
  return limits;
}

input_limits check_operation(const finish_operation& op, buffers arguments) {
  require(arguments.size() == 1, "a finisher takes one argument");
  require(op.planes > 0 && op.plane_size > 0, "a finisher has no values");
  switch (op.finisher) {
    case finisher::stack_polarities:
      require(op.input_type == dtype::uint8 && op.output_type == dtype::uint8 && op.bits == 1 &&
                  op.planes % 2 == 0,
              "polarities are stacked from pairs of uint8 planes");
      break;
    case finisher::pack_bits:
      require(op.input_type != dtype::float16 && is_float(op.output_type) && op.bits >= 1 &&
                  op.bits <= 64,
              "from 1 to 64 planes are packed into floats");
      break;
    case finisher::normalize:
      require(
          is_float(op.output_type) && op.planes == 1 && op.bits == 1 &&
              op.input_type == (op.output_type == dtype::float64 ? dtype::float64 : dtype::float32),
          "one plane of floats is normalized");
  }
  const std::uint64_t num_values = product_of({op.planes, op.plane_size});
  check_tensor(arguments[finish_operation::output], num_values, op.output_type);
  return {.part_bytes = product_of({num_values, op.bits, size_of(op.input_type)}),
          .alignment = size_of(op.input_type)};
}

}  // namespace densefold::detail::remote
