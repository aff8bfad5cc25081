#pragma once

// What users and records call the values of a job's enumerations, in their order.

#include "events/choice_names.hpp"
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

inline constexpr auto representation_names =
    detail::name_list("voxel_grid", "frames", "time_surface", "stacked_histogram", "mixed_density",
                      "tore", "bina_rep", "hats");
static_assert(representation_names.size() == std::variant_size_v<events::representation>);

}  // namespace densefold::preprocess
