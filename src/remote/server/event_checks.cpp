#include <algorithm>

#include "dispatch/job/as_stream.hpp"
#include "events/augment/draw.hpp"
#include "events/plan/recipe.hpp"
#include "remote/server/checks.hpp"

namespace densefold::detail::remote {
namespace {

constexpr std::string_view served_events = "the server refused an operation";

/// An operation that keeps nothing for each pixel may be given the largest of sensors.
void check_picture(events::sensor_size size, bool has_cells = true) {
  validate_range(served_events, "a picture's width", size.width, 1, max_sensor_side);
  validate_range(served_events, "a picture's height", size.height, 1, max_sensor_side);
  require(!has_cells || std::int64_t{size.width} * size.height <= max_sensor_pixels,
          "a picture has too many pixels");
}

/// The sensor, the remap and its table.
void check_geometry(events::sensor_size sensor, const remap& moves, const buffer& given,
                    bool has_cells) {
  check_picture(sensor, has_cells || moves.has_table());
  if (!moves.has_table()) {
    return require(!moves.has_mask && given.size_bytes == 0, "a table or mask has no picture");
  }
  check_picture(moves.size);
  const auto [width, height] = sensor;
  const std::int32_t mask_words = moves.has_mask ? (width * height + 31) / 32 : 0;
  const std::span table =
      check_array<std::int32_t>("the table", given, access::read, width + height + mask_words);
  const auto lies_within = [](std::span<const std::int32_t> places, std::int32_t side) {
    return std::ranges::all_of(places, [=](std::int32_t at) { return at >= -1 && at < side; });
  };
  require(lies_within(table.first(width), moves.size.width) &&
              lies_within(table.subspan(width, height), moves.size.height),
          "the table leads outside the picture");
}

void check_tensor(const buffer& output, std::uint64_t num_values, dtype type) {
  check_buffer("the output", output, access::written, product_of({num_values, size_of(type)}),
               size_of(type));
}

void check_accumulator(const accumulate_rule& op) {
  const auto is = [&](accumulator kind) { return op.accumulator == kind; };
  validate_range(served_events, "channels", op.channels, 1, is(accumulator::net) ? 1 : 2);
  validate_range(served_events, "depth", op.depth, 1, is(accumulator::recent) ? 32 : 1);
  validate_range(served_events, "cutoff", op.cutoff, 0, -INT8_MIN);
  validate_tau(served_events, op.tau_us);
  require(!op.wraps || is(accumulator::net) || op.output_type == dtype::uint8,
          "only 8-bit outputs wrap");
  require(!op.is_binary || (is(accumulator::count) && !op.wraps),
          "only counts that do not wrap are binary");
}

void check_output_type(const job_operation& job) {
  const dtype cells = job.cells.output_type;
  const bool counts = job.cells.accumulator == accumulator::count;
  const auto [kind, type, bits, cutoff, is_sample] = job.finish;
  require(job.cells.accumulator == accumulator::net ? cells == dtype::int8
          : counts && !job.is_hats()                ? cells != dtype::boolean
                                                    : is_float(cells),
          "the output's type does not suit the accumulator");
  const bool has_bytes = counts && cells == dtype::uint8 && job.cells.channels == 2;
  switch (kind) {
    case finisher::none: break;
    case finisher::stack_polarities:
      require(has_bytes && type == dtype::uint8,
              "polarities are stacked from pairs of uint8 planes");
      break;
    case finisher::pack_bits:
      return require(
          has_bytes && is_float(type) && bits >= 1 && bits <= 64 && job.bins.number % bits == 0,
          "from 1 to 64 bins are packed into floats");
    case finisher::normalize:
      require(job.cells.accumulator == accumulator::weighted && is_float(type) &&
                  cells == (type == dtype::float64 ? dtype::float64 : dtype::float32),
              "a voxel grid is normalized from floats");
  }
  require(bits == 1, "only packing has bits");
}

void check_hats(const job_operation& job) {
  const hats_shape& shape = job.hats;
  require(job.bins.mode == slicing_mode::whole_span && !job.has_finisher() &&
              job.cells.accumulator == accumulator::count,
          "patches are of one slice, and have no finisher");
  validate_range(served_events, "cell_size", shape.cell_size, 1, max_sensor_side);
  validate_range(served_events, "patch_size", shape.patch_size, 1, shape.cell_size);
  require(shape.patch_size % 2 == 1, "a patch has a centre");
  validate_range(served_events, "max_age_us", shape.max_age_us, 0, INT64_MAX);
  validate_tau(served_events, shape.tau_us);
}

/// Makes the same checks as the public calls. `list` is the rule's own, or empty.
void check_rule(const slice_rule& rule, std::span<const std::int64_t> list) {
  using enum slicing_mode;
  const auto given = [](std::int64_t time_us) {
    return time_us == no_time ? std::nullopt : std::optional(time_us);
  };
  const bool has_number = rule.divides_whole() || rule.mode == count || rule.mode == count_before;
  validate_range(served_events, "number", rule.number, has_number ? 1 : 0,
                 rule.mode == doubling_bins ? 62
                 : rule.mode == whole_span  ? 1
                                            : INT64_MAX);
  require(list.empty() == (rule.mode < slicing_mode::time_list), "the list does not suit the rule");
  slicing described{.mode = rule.mode,
                    .convention = rule.convention,
                    .number = rule.number,
                    .window_us = rule.window_us,
                    .times_us = list,
                    .overlap = rule.overlap,
                    .start_us = given(rule.start_us),
                    .end_us = given(rule.end_us)};
  if (!rule.is_listed()) return validate(served_events, described);
  require(rule.window_us >= 0 && rule.window_us <= static_cast<double>(max_window_length) &&
              (rule.mode != listed || list.size() % 2 == 0),
          "the listed windows are out of range");
  if (rule.mode == listed) {
    described.list = {reinterpret_cast<const interval*>(list.data()), list.size() / 2};
    described.times_us = {};
  }
  validate_listed(served_events, described, rule.overlap != 0);
}

/// Checks the settings that may differ between samples. `job` already has one sample's.
void check_settings(const job_operation& job, buffers arguments, std::uint32_t table) {
  require(table < arguments.size() - job_operation::first_table, "a sample has no table");
  check_geometry(job.cells.sensor, job.cells.remap, arguments[job_operation::first_table + table],
                 job.length > 0);
  check_rule(job.outer(), arguments[job_operation::times].as<const std::int64_t>());
}

bool takes_fractions(const job_operation& job) {
  return job.cells.accumulator == accumulator::weighted && !job.has_map &&
         !job.cells.remap.has_table() && !job.is_augmented();
}

void check_augmentation(const job_operation& job, const augmentation& own) {
  const auto& [events, tensor] = own;
  const auto is_within = [](double value, events::bounds limits) {
    return value >= limits.least && value <= limits.most;
  };
  require(is_within(events.time_scale, allowed::time_scale) &&
              is_within(events.time_jitter_us, allowed::time_jitter_us) &&
              is_within(events.pixel_jitter, allowed::pixels) &&
              is_within(static_cast<double>(events.noise_events), allowed::noise_events),
          "a perturbation is out of range");
  for (const auto [least, most] : events.dropped_times) {
    require(is_within(least, allowed::share) && is_within(most, {least, 1}),
            "a dropped time is out of range");
  }
  for (const auto [corner, size] : events.dropped_areas) {
    for (const std::int32_t each : {corner.x, corner.y, size.width, size.height}) {
      require(is_within(each, allowed::pixels), "a dropped area is out of range");
    }
  }
  const auto is_in_picture = [&](const events::region& part) {
    const auto [width, height] = job.cells.picture();
    return is_inside(job.cells.picture(), part.corner.x, part.corner.y) &&
           is_within(part.size.width, {1, static_cast<double>(width - part.corner.x)}) &&
           is_within(part.size.height, {1, static_cast<double>(height - part.corner.y)});
  };
  require(is_within(tensor.cosine, {-1, 1}) && is_within(tensor.sine, {-1, 1}) &&
              (!tensor.zooms() || (is_in_picture(tensor.from) && is_in_picture(tensor.to))),
          "a resampling is out of range");
}

/// Returns the `state_bytes`.
std::uint64_t check_job(const job_operation& job, buffers arguments, std::uint64_t num_samples) {
  require(arguments.size() > job_operation::first_table, "a job lacks some arguments");
  check_picture(job.cells.sensor, job.length > 0);
  check_picture(job.cells.picture(), job.length > 0);
  validate(served_events, job.cells.rules);
  check_accumulator(job.cells);
  check_output_type(job);
  if (job.is_hats()) check_hats(job);
  check_array<std::int64_t>("the times", arguments[job_operation::times], access::read);

  const bool is_voxels = job.cells.accumulator == accumulator::weighted;
  require(is_voxels == (job.bins.mode == slicing_mode::voxel_bins) && (is_voxels || !job.has_map),
          "only a voxel grid has bin centres, or a map");
  require(job.cells.accumulator == accumulator::count || job.bins.axis() == slice_axis::time,
          "only counts go by rank");
  require(job.cells.accumulator == accumulator::count ||
              job.bins.convention != events::convention::spikingjelly,
          "only counts have SpikingJelly's slices");
  if (job.has_windows) {
    require(job.bins.divides_whole() && !job.bins.has_start() && !job.bins.has_end() &&
                !job.windows.divides_whole() && job.windows.mode != slicing_mode::time_list,
            "windows are divided into bins");
    check_rule(job.bins, {});
  }
  require(!job.bins.is_listed(), "only windows are listed");
  require(!job.is_one_tensor() || job.length == 0 ||
              (job.bins.divides_whole() && job.slices_each() == std::uint64_t(job.bins.number)),
          "one tensor has room for all of its bins");

  const auto [width, height] = job.cells.sensor;
  check_array<float>("the map", arguments[job_operation::map], access::read,
                     job.has_map ? std::uint64_t{2} * width * height : 0);
  require(!job.is_augmented() || (!job.is_hats() && job.length > 0), "the job cannot be augmented");
  check_array<augmentation>("the augmentations", arguments[job_operation::augments], access::read,
                            job.is_augmented() ? num_samples : 0);
  for (const augmentation& each : arguments[job_operation::augments].as<const augmentation>()) {
    check_augmentation(job, each);
  }
  check_array<placement>("the placements", arguments[job_operation::placements], access::written,
                         product_of({num_samples, job.length}));
  const hats_rule patches = job.hats_for(job.cells.remap);
  const std::uint64_t num_cells = job.length == 0 ? 0
                                  : job.is_hats()
                                      ? product_of({patches.groups(), patches.patch_values()})
                                      : product_of({job.slices_each(), job.cells.values()});
  check_tensor(arguments[job_operation::output],
               product_of({num_samples, job.segments_each(), num_cells / job.finish.bits}),
               job.output_type());
  if (job.length == 0) return 0;
  const bool counts = job.cells.accumulator == accumulator::count;
  return (job.has_finisher() ? product_of({num_cells, size_of(job.cells.output_type)}) : 0) +
         (counts ? 0 : sizeof(std::int64_t) * job.cells.values());
}

void check_list_of_samples(const input& in) {
  require(in.encoding == encoding::samples && !in.samples.empty(), "it takes a list of samples");
  for (const sample& each : in.samples) {
    require(std::uint64_t{each.first_part} + each.num_parts <= in.parts.size(),
            "a sample's buffers are not in the list");
  }
}

}  // namespace

std::uint64_t check_samples(const survey_operation& op, buffers arguments, const input& in) {
  require(arguments.size() == 1, "a survey takes one argument");
  validate(served_events, op.rules);
  check_list_of_samples(in);
  check_array<survey_result>("the results", arguments[survey_operation::results], access::written,
                             in.samples.size());
  for (const sample& each : in.samples) {
    check_input({.takes_events = true, .takes_fractions = !op.wants_extent}, in.part_for(each));
  }
  return 0;
}

std::uint64_t check_samples(const job_operation& job, buffers arguments, const input& in) {
  check_list_of_samples(in);
  const std::uint64_t state_bytes = check_job(job, arguments, in.samples.size());
  check_array<sample_report>("the reports", arguments[job_operation::reports], access::written,
                             in.samples.size());
  require(job.has_windows || !job.bins.divides_whole() || job.length == 0 ||
              job.length == static_cast<std::uint64_t>(job.bins.number),
          "a sample has room for all of its bins");
  for (const sample& each : in.samples) {
    const job_operation own = job.for_sample(each);
    check_settings(own, arguments, each.table);
    require(own.cells.picture() == job.cells.picture(), "the samples' pictures differ");
    check_input({.takes_events = true, .takes_fractions = takes_fractions(own)}, in.part_for(each));
  }
  return state_bytes;
}

input_limits check_stream(const job_operation& job, buffers arguments) {
  const std::uint64_t state_bytes = check_job(job, arguments, 1);
  check_settings(job, arguments, 0);
  const stream_settings& stream = job.stream;
  require(!job.is_augmented(), "a stream cannot be augmented");
  require(!job.is_time_first && stream.whole.count <= max_time_us &&
              (!stream.whole.has_times() ||
               is_plausible({1, stream.whole.first_us, stream.whole.latest_us})),
          "a stream's summary is out of range");
  const bool lacks_span = job.bins.divides_whole() && !stream.knows_whole && !job.bins.is_fixed();
  require(
      job.has_windows || job.length == 0 || !(lacks_span || stream.has_fractions) ||
          (job.bins.divides_whole() && job.length == static_cast<std::uint64_t>(job.bins.number)),
      "a stream that keeps all its events has room for all of its bins");
  require(
      stream.kept_slots == 0 || (stream.kept_slots < job.length && !job.outer().divides_whole()),
      "a stream of windows has a slot that is not kept");
  require(!stream.skips() || (job.length > 0 && !job.outer().divides_whole() &&
                              (job.has_windows || carries_over(job.cells.accumulator))),
          "only windows, and slices whose cells carry over, are skipped");
  return {.takes_events = true,
          .takes_fractions = stream.has_fractions && takes_fractions(job),
          .state_bytes = state_bytes};
}

input_limits check_operation(const filter_operation& op, buffers arguments) {
  require(arguments.size() >= filter_operation::first_part, "a filter lacks an argument");
  const bool filters_noise = op.noise_filter != noise_filter::none;
  check_geometry(op.sensor, op.remap, arguments[filter_operation::table], filters_noise);
  validate(served_events, op.rules);
  const bool has_history = op.continues || arguments[filter_operation::history].size_bytes > 0;
  require(!has_history || (filters_noise && !op.checks_events), "a history is kept to no purpose");
  check_array<std::uint64_t>("the history", arguments[filter_operation::history], access::written,
                             has_history ? op.history_size() : 0);
  check_array<sample_report>("the report", arguments[filter_operation::report], access::written,
                             op.checks_events ? 1 : 0);
  validate_range(served_events, "reach_us", op.reach_us, 0, max_time_us + 1);
  require(op.time_factor > 0 && op.time_factor <= 1, "time_factor is out of range");
  const buffers outputs = arguments.subspan(filter_operation::first_part);
  check_format(op.output, outputs, false);
  require(std::ranges::all_of(outputs, &buffer::is_output), "an output is not marked as one");

  const std::uint64_t count = op.output.count;
  input_limits limits{.takes_events = true, .min_events = count, .max_events = count};
  if (!filters_noise) return limits;
  require(count <= INT32_MAX, "there are too many events");
  limits.needs_order = !op.checks_events;
  limits.state_bytes = sizeof(std::int64_t) * op.history_size();
  return limits;
}

input_limits check_operation(const pack_operation& op, buffers arguments) {
  require(arguments.size() == 1, "packing takes one argument");
  require(op.planes > 0 && op.plane_size > 0 && op.input_type != dtype::float16 &&
              is_float(op.output_type) && op.bits >= 1 && op.bits <= 64,
          "from 1 to 64 planes are packed into floats");
  const std::uint64_t num_values = product_of({op.planes, op.plane_size});
  check_tensor(arguments[pack_operation::output], num_values, op.output_type);
  return {.part_bytes = product_of({num_values, op.bits, size_of(op.input_type)}),
          .alignment = size_of(op.input_type)};
}

}  // namespace densefold::detail::remote
