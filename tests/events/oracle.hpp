#pragma once

// The definitions, as the headers state them. Nothing here uses the library's thresholds or its
// arithmetic, since every backend would agree on a mistake in those.

#include <cstdint>
#include <vector>

#include "events/streams.hpp"

namespace densefold::test::oracle {

/// Sorted by time, with ties left as they came.
stream in_order(stream events);
/// As the options take them: in order, or under RVT's convention held at the running maximum.
stream repaired(stream events, const events::representation& what);
/// How many are earlier than some event before them.
std::uint64_t count_backsteps(const stream& events);

/// Takes sorted times, and events that any transform has already moved. Overlaps and windows are
/// whole numbers, and bins do not overlap. Of tonic's convention it knows only that for HATS.
values compute(const stream& events, const events::representation& what);

/// The cells of `grid` where `mask` is not 0, with a mean of 0 and a deviation of 1.
values normalized(values grid, const values& mask, events::convention whose);

/// Whether each event is in any of the windows.
std::vector<bool> in_any_window(const stream& events, const events::representation& what);

/// What the steps before the transform keep. Takes sorted times, if those matter.
stream kept_by(const stream& events, const events::filter_options& options);

/// The nearest finite float16, or of two the even one.
double nearest_float16(double value);

}  // namespace densefold::test::oracle
