#pragma once

// Which labels are kept, and where windows end among them. docs/preprocess.md states the rules.

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/preprocess/job.hpp"

namespace densefold::preprocess {

struct label_schedule {
  std::vector<std::int64_t> label_times_us;
  std::vector<std::int64_t> ends_us;  ///< Every label time is among them.
};

// For both, `times_us` has the distinct times of the boxes, ascending. They throw `limit_error`
// past `max_windows`.

/// By RVT's rules. It is empty if no label is at 100 ms or later. Throws `data_error` if Gen4
/// labels are at neither 30 nor 60 Hz.
label_schedule rvt_schedule(std::span<const std::int64_t> times_us, preset which,
                            std::uint64_t max_windows);

/// Windows end as nearly `step_us` apart as the labels allow. Those before the first label go back
/// to just after `origin_us`.
label_schedule stepped_schedule(std::span<const std::int64_t> times_us, std::int64_t step_us,
                                std::int64_t origin_us, std::uint64_t max_windows);

}  // namespace densefold::preprocess
