#pragma once

// RVT's rules for the times of labels and windows, which docs/preprocess.md states.

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/preprocess/job.hpp"

namespace densefold::preprocess {

struct label_schedule {
  std::vector<std::int64_t> label_times_us;  ///< Empty if no label is at 100 ms or later.
  std::vector<std::int64_t> ends_us;         ///< Every label time is among them.
};

/// `times_us` has the distinct times of the boxes, ascending. Throws `data_error` if Gen4 labels
/// are at neither 30 nor 60 Hz, and `limit_error` past `max_windows`.
label_schedule schedule_for(std::span<const std::int64_t> times_us, preset which,
                            std::uint64_t max_windows);

}  // namespace densefold::preprocess
