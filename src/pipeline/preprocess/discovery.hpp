#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "pipeline/preprocess/job.hpp"

// Exported for the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::preprocess {

/// Whether `path` is to be searched for recordings, and not read as one.
bool is_folder_of_recordings(const std::filesystem::path& path);

/// The recordings among the job's `inputs`, in the order of their paths, by its `match` and
/// `reading`. Its `output` is not searched. Only each task's `input` and `name` are set.
std::vector<task> find_recordings(const job& whole);

/// A recording's file name without the extensions of recordings, and for RVT without "_td":
/// "drive_td.dat.h5" gives "drive".
std::string stem_of(const std::filesystem::path& recording, preset which);

}  // namespace densefold::preprocess
#pragma GCC visibility pop
