#pragma once

// Presets and the checks of a job, and the names that users and records give to its enumerations.

#include <optional>

#include "base/choice_names.hpp"
#include "io/boxes/box_filter.hpp"
#include "pipeline/preprocess/job.hpp"

namespace densefold::detail {

template <>
inline constexpr auto names_in<preprocess::preset> =
    name_list("", "rvt-gen1", "rvt-gen4", "e2vid", "dsec");
template <>
inline constexpr auto names_in<preprocess::container> = name_list("hdf5", "npy");
template <>
inline constexpr auto names_in<preprocess::status> =
    name_list("written", "skipped", "planned", "left out", "failed");
template <>
inline constexpr auto names_in<io::time_unit> = name_list("s", "ms", "us", "ns");

}  // namespace densefold::detail

namespace densefold::preprocess {

using detail::name_in;
using detail::named;

constexpr bool is_rvt(preset which) {
  return which == preset::rvt_gen1 || which == preset::rvt_gen4;
}

/// The sensor of the preset's data set, if the preset has one.
std::optional<events::sensor_size> sensor_of(preset which);

/// The job's own filter, or its preset's.
std::optional<io::box_filter> box_filter_of(const job& whole);

/// The sensor that the job's options give, directly or through a transform.
std::optional<events::sensor_size> given_sensor(const job& whole);

/// Throws `argument_error` if the job is wrong whatever the recordings.
void check_job(const job& whole);

}  // namespace densefold::preprocess
