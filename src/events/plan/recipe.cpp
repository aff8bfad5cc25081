#include "events/plan/recipe.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/choice_names.hpp"
#include "base/errors.hpp"
#include "base/tensor.hpp"

namespace densefold::detail {
namespace {

void validate_output_type(const recipe& what) {
  const dtype type = what.output_type();
  const auto require = [&](bool is_allowed, std::string_view expected) {
    if (is_allowed) return;
    fail<argument_error>(during(what.call), option("dtype", "the output type"), " is ",
                         to_string(type), "; expected ", expected);
  };
  if (what.finish && what.finish->finisher == finisher::stack_polarities) {
    require(type == dtype::uint8, "uint8");
  } else if (what.operation.accumulator == accumulator::net) {
    require(type == dtype::int8, "int8");
  } else if (what.operation.accumulator == accumulator::count && !what.finish && !what.hats) {
    require(type != dtype::boolean, "an integer or float type");
  } else {
    require(is_float(type), "float16, float32 or float64");
  }
}

void settle_output_type(recipe& what, std::optional<dtype> named) {
  dtype& type = what.finish ? what.finish->output_type : what.operation.output_type;
  type = named.value_or(type);
  what.has_named_type = named.has_value();
  validate_output_type(what);
  if (what.finish && what.finish->finisher == finisher::normalize) {
    what.operation.output_type = type == dtype::float64 ? type : dtype::float32;
  }
}

void validate_ranges(const events::representation& what, const descriptor& kind) {
  for (const parameter& own : kind.parameters) {
    if (own.least == INT64_MIN) continue;
    read_parameter(what, own, [&]<class T>(const T& value) {
      if constexpr (std::is_convertible_v<T, std::optional<std::int64_t>>) {
        const std::optional<std::int64_t> given = value;
        if (!given || (given == 0 && own.presence == presence::alternative)) return;
        validate_range(kind.name, own.name, *given, own.least, own.greatest);
      }
    });
  }
}

/// As in "bins, window_us and times_us".
message alternatives_in(std::span<const parameter> parameters) {
  auto left = std::ranges::count(parameters, presence::alternative, &parameter::presence);
  message names;
  for (const parameter& own : parameters) {
    if (own.presence != presence::alternative) continue;
    --left;
    names = compose(names, option(own.name), left > 1 ? ", " : "", left == 1 ? " and " : "");
  }
  return names;
}

}  // namespace

void validate(std::string_view call, const event_rules& rules) {
  if (rules.max_backstep_us >= 0 && rules.max_gap_us >= 0) return;
  fail<argument_error>(during(call), setting("max_backstep_us", rules.max_backstep_us), " and ",
                       option("max_gap_us"), " ", value_of("max_gap_us", rules.max_gap_us),
                       "; neither may be negative");
}

void require_convention(std::string_view call, events::convention chosen,
                        std::span<const events::convention> others) {
  constexpr auto ours = events::convention::densefold;
  if (chosen == ours || std::ranges::count(others, chosen) > 0) return;
  std::string expected(name_in(ours));
  for (const events::convention each : others) {
    if (each != ours) expected += concat(" or ", name_in(each));
  }
  fail<argument_error>(during(call), option("convention", "the convention"), " ", name_in(chosen),
                       " has no such thing; expected ", expected);
}

// Within these bounds a backend can hold 1 / tau in a float.
void validate_tau(std::string_view call, double tau_us) {
  if (tau_us >= 1e-30 && tau_us <= 1e30) return;
  fail<argument_error>(during(call), setting("tau_us", tau_us),
                       "; expected a positive number, from 1e-30 to 1e30");
}

void recipe::slice_by(const detail::slicing& wanted, std::int64_t count, std::int64_t count_bins) {
  const std::array<std::pair<bool, slicing_mode>, 5> choices{
      {{wanted.number != 0, slicing_mode::time_bins},
       {wanted.window_us != 0, slicing_mode::time_window},
       {!wanted.times_us.empty(), slicing_mode::time_list},
       {count != 0, slicing_mode::count},
       {count_bins != 0, slicing_mode::count_bins}}};
  const auto is_set = [](const auto& choice) { return choice.first; };
  const auto given = std::ranges::count_if(choices, is_set);
  if (given == 0 && windows) {
    is_one_slice_a_window = true;
    slicing.convention = events::convention::densefold;
    return slice_by(slicing_mode::time_bins, 1);
  }
  if (given != 1) {
    fail<argument_error>(during(call), "exactly one of ", alternatives_in(kind->parameters),
                         " must be above 0, but ", given, " are set");
  }
  slice_by(std::ranges::find_if(choices, is_set)->second, wanted.number + count + count_bins);
  slicing.window_us = wanted.window_us;
  slicing.times_us = wanted.times_us;
  slicing.overlap = wanted.overlap;
  slicing.keep_partial = wanted.keep_partial;
  if (windows && !slicing.rule().divides_whole()) {
    fail<argument_error>(during(call),
                         "windows can be divided only into bins, so that all have one shape");
  }
  validate(call, slicing);
}

void recipe::slice_by(slicing_mode mode, std::int64_t bins) {
  slicing.mode = mode;
  slicing.number = bins;
  if (slicing.rule().divides_whole()) validate(call, slicing);
}

void recipe::make_windows_the_slices() {
  if (!windows || !is_one_slice_a_window || windows->rule().is_listed() || windows->overlap > 0)
    return;
  slicing = *windows;
  windows.reset();
  is_one_slice_a_window = false;
}

std::uint64_t recipe::accept_saturation(std::uint64_t num_events) const {
  // Only plain counts report saturation. With a finisher, clamping is part of the definition.
  if (operation.accumulator != accumulator::count || finish) return 0;
  if (num_events == 0 || has_named_type) return num_events;
  fail<data_error>(during(call), "a pixel has more events in one frame than ",
                   to_string(output_type()), " can count; choose a wider type with ",
                   the_option("dtype"), ", or name this one to let counts saturate");
}

void recipe::require_shared_clock(interval asked, interval events) const {
  // Some conventions take an event at a window's very end.
  if (events.begin <= asked.end && events.end > asked.begin) return;
  fail<data_error>(during(call), "no event is in any window. The windows run",
                   asked.begin == INT64_MIN ? "" : concat(" from ", asked.begin),
                   asked.end == INT64_MAX ? "" : concat(" to ", asked.end),
                   " us, and the events from ", events.begin,
                   events.end == INT64_MAX ? "" : concat(" to ", events.end - 1),
                   " us; give both on one clock, in microseconds");
}

job_operation recipe::job(std::uint64_t length) const {
  return {.cells = operation,
          .bins = slicing.rule(),
          .windows = windows ? windows->rule() : slice_rule{},
          .has_windows = windows.has_value(),
          .has_map = !rectify_map.empty(),
          .footprint = footprint,
          .hats = hats.value_or(hats_shape{}),
          .finish = finish.value_or(finishing{}),
          .length = length};
}

std::array<buffer, job_operation::first_table> recipe::arguments(
    const buffer& output, std::span<sample_report> reports, std::span<placement> placements) const {
  const time_list times = outer_slicing().times();
  return {output,
          to_write(reports.data(), reports.size_bytes()),
          to_write(placements.data(), placements.size_bytes()),
          to_read(times.values, times.size * sizeof *times.values),
          to_read(rectify_map.data(), rectify_map.size_bytes()),
          buffer{}};
}

extents recipe::sample_shape(std::uint64_t length) const {
  return windows ? stacked(length, window_shape()) : shape_of(length);
}

placement recipe::place_of_item(std::span<const placement> outputs, std::uint64_t k) const {
  // An item may span several slices, as in Bina-Rep. Or items may repeat the slices: a histogram
  // has two items for each slice, and all of HATS's items come from one.
  const std::uint64_t slices_each = finish && !windows ? finish->bits : 1;
  const placement& first = outputs[k * slices_each % outputs.size()];
  const placement& last = (&first)[slices_each - 1];
  return {{first.keys.begin, last.keys.end}, first.first, last.end};
}

extents recipe::shape_of(std::uint64_t num_slices) const {
  if (shape) return *shape;
  const auto [width, height] = operation.picture();
  return {static_cast<std::int64_t>(num_slices), std::int64_t{operation.channels} * operation.depth,
          height, width};
}

extents recipe::window_shape() const {
  const extents whole = shape_of(slicing.number);
  return is_one_slice_a_window ? whole.without_first() : whole;
}

bool recipe::takes_fractions() const {
  return operation.accumulator == accumulator::weighted && rectify_map.empty() &&
         !operation.remap.has_table();
}

recipe prepared_recipe(const events::representation& what, std::optional<dtype> fallback) {
  const descriptor& kind = descriptor_of(what);
  const auto shared = shared_in(what);
  require_convention(kind.name, shared.convention, kind.conventions);
  recipe made{.call = kind.name,
              .kind = &kind,
              .slicing = {.convention = shared.convention,
                          .start_us = shared.start_us,
                          .end_us = shared.end_us},
              .operation = {.sensor = sensor_for(kind.name, shared.sensor, shared.transform),
                            .rules = settled(shared.rules, shared.convention)},
              .transform = shared.transform,
              .memory = shared.memory};
  made.operation.remap = transform_tables::of(made.transform).remap;
  validate(made.call, made.operation.rules);
  made.windows = slicing::of_windows(made.call, shared.windows, made.slicing);
  if (made.windows) made.slicing.start_us = made.slicing.end_us = std::nullopt;

  validate_ranges(what, kind);
  kind.lower(what, made);
  settle_output_type(made, shared.dtype != nullptr && *shared.dtype ? *shared.dtype : fallback);
  return made;
}

}  // namespace densefold::detail
