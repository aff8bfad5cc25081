#pragma once

#include <optional>

#include "pipeline/preprocess/job.hpp"

namespace densefold::preprocess {

constexpr bool is_rvt(preset which) {
  return which == preset::rvt_gen1 || which == preset::rvt_gen4;
}

/// That of its data set, if it has one.
std::optional<events::sensor_size> sensor_of(preset which);

/// The one that the options give, directly or through a transform.
std::optional<events::sensor_size> given_sensor(const job& whole);

/// Throws `argument_error` if the job is wrong whatever the recordings.
void check_job(const job& whole);

}  // namespace densefold::preprocess
