#pragma once

#include <string>

#include "cli/backend_choice.hpp"
#include "pipeline/preprocess/job.hpp"

namespace densefold::cli {

/// Turns this process into the Python that started it, which runs the job on a Dask cluster. Throws
/// if no Python did.
[[noreturn]] void continue_on_cluster(const std::string& scheduler, const preprocess::job& whole,
                                      const backend_choice& backend);

}  // namespace densefold::cli
