#pragma once

// The default definitions, as the headers state them. Nothing here uses the library's thresholds
// or its arithmetic, since every backend would agree on a mistake in those.

#include <cstdint>

#include "events/streams.hpp"

namespace densefold::test::oracle {

/// With every time held at the running maximum.
stream with_times_held(stream events);

/// These take sorted times. Overlaps and windows are whole numbers, and bins do not overlap.
values voxel_grid(const stream& events, const events::voxel_options& options);
values frames(const stream& events, const events::frame_options& options);
values time_surface(const stream& events, const events::surface_options& options);

}  // namespace densefold::test::oracle
