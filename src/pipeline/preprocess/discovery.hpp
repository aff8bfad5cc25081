#pragma once

#include <filesystem>
#include <string>

#include "pipeline/preprocess/job.hpp"

namespace densefold::preprocess {

/// A recording's file name without the extensions of recordings, and for RVT without "_td":
/// "drive_td.dat.h5" gives "drive".
std::string stem_of(const std::filesystem::path& recording, preset which);

}  // namespace densefold::preprocess
