#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/preprocess/boxes.hpp"
#include "pipeline/preprocess/job.hpp"

// RVT's rules for boxes, and for the windows that follow from them. docs/preprocess.md states them.
namespace densefold::preprocess {

/// Cuts boxes to the picture, and returns the rows of those that pass the filter, in time order.
std::vector<std::size_t> filter_boxes(box_table& boxes, preset which, events::sensor_size sensor,
                                      bool is_for_training);

struct label_schedule {
  std::vector<std::int64_t> label_times_us;  ///< Empty if there is none late enough.
  std::vector<std::int64_t> ends_us;         ///< Every label time is among them.
};

/// From the distinct times of the boxes, ascending. Throws `data_error` if Gen4 labels are at
/// neither 30 nor 60 Hz, and `limit_error` past `max_windows`.
label_schedule schedule_for(std::span<const std::int64_t> times_us, preset which,
                            std::uint64_t max_windows);

}  // namespace densefold::preprocess
