#pragma once

#include <nlohmann/json.hpp>

#include "pipeline/preprocess/job.hpp"

// What decides a job's tensors, as JSON: for the record beside them, and for other processes.
namespace densefold::preprocess {

using nlohmann::json;

/// The options by their names, and the name of the representation. What is zero or unset is left
/// out, so that a release with a new option still knows older records. Arrays are binary values.
json to_parameters(events::representation what);
/// As above for `what`, plus the job's preset, container, filters and options for reading.
json to_parameters(const job& whole, const events::representation& what);

/// The inverse of `to_parameters`. The rest of the job is left as it is.
void take_parameters(const json& parameters, job& whole);

}  // namespace densefold::preprocess
