// What the tonic drop-in must know of a sample before it can take a step: the ranges of its fields,
// and its busiest pixels.

#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "record_math.hpp"
#include "record_walk.hpp"

namespace densefold::python {
namespace {

/// The range of each of `fields`, leaving out what is not a number.
std::vector<value_range> ranges_of(record_span records, const record_layout& layout,
                                   const std::vector<field_index>& fields) {
  std::vector<value_range> ranges;
  for (const field_index field : fields) {
    const bool is_real = is_float(layout.fields.at(field).value_or(record_field{}).type);
    ranges.push_back(is_real ? value_range(HUGE_VAL, -HUGE_VAL)
                             : value_range(INT64_MAX, INT64_MIN));
  }
  for_each_block(records, layout, [&](record_block& block) {
    for (std::size_t i = 0; i < fields.size(); ++i) {
      block.read(fields[i], [&]<class Value>(std::span<Value> values) {
        Value low = std::get<Value>(ranges[i].first), high = std::get<Value>(ranges[i].second);
        if constexpr (std::is_integral_v<Value>) {
          const bool is_narrow = low <= high && low >= INT64_MIN / 2 && high <= INT64_MAX / 2;
          if (is_narrow && all_within(values, low, high)) return;
        }
        for (const Value value : values) {
          low = std::min(low, value);
          high = std::max(high, value);
        }
        ranges[i] = {low, high};
      });
    }
  });
  return ranges;
}

/// The same, on the engine's threads.
std::vector<value_range> record_ranges(engine& owner, nb::handle array, const record_layout& layout,
                                       const std::vector<field_index>& fields) {
  const borrowed_records loan(array, layout, borrowed_records::input);
  const record_span records = loan.span();
  const interruptible released(has_many_events(records.size));
  const auto parts = map_parts(owner, records.size, true, [&](std::size_t begin, std::size_t end) {
    return ranges_of(records.part(begin, end), layout, fields);
  });
  std::vector<value_range> ranges = parts.front();
  for (const std::vector<value_range>& part : parts) {
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      ranges[i] = {std::min(ranges[i].first, part[i].first),
                   std::max(ranges[i].second, part[i].second)};
    }
  }
  return ranges;
}

/// The pixels with more than `limit` events, by x and then by y.
std::vector<pixel_position> busy_pixels(nb::handle array, const record_layout& layout,
                                        std::int64_t limit, const pixel_bounds& bounds) {
  const borrowed_records loan(array, layout, borrowed_records::input);
  const interruptible released(has_many_events(loan.span().size));
  pixel_table<std::int64_t> counts(bounds, 0);
  std::vector<pixel_position> found;
  for_each_block(loan.span(), layout, [&](record_block& block) {
    const event_cells cells(block, counts);
    for (std::size_t i = 0; i < cells.x.size(); ++i) {
      std::int64_t& count =
          cells.are_in_array ? counts.cells()[cells.indices[i]] : counts.at(cells.x[i], cells.y[i]);
      if (count++ == limit) found.emplace_back(cells.x[i], cells.y[i]);
    }
  });
  std::ranges::sort(found);
  return found;
}

}  // namespace

void bind_record_survey(nb::module_& module) {
  using namespace nb::literals;
  module.def("record_ranges", &record_ranges, "engine"_a, "records"_a, "layout"_a, "fields"_a);
  module.def("busy_pixels", &busy_pixels, "records"_a, "layout"_a, "limit"_a, "bounds"_a);
}

}  // namespace densefold::python
