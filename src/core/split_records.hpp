#pragma once

#include "core/event_columns.hpp"
#include "core/event_math.hpp"

namespace densefold::detail::cpu {

/// Makes columns of records with four integer fields, and polarities 0 or 1. It is for ordinary
/// events: times in [0, 2^59), coordinates of 16 bits, and polarities -1, 0 or 1. It returns false,
/// having written anything, if there are others, or if vectors cannot take such records.
/// The CPU backend's kernels define it, and export it for densefold::io.
[[gnu::visibility("default")]] bool split_records(const event_reader& records, event_columns out);

}  // namespace densefold::detail::cpu
