#pragma once

// For the commands that take many recordings.

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "cli/flags/input.hpp"

namespace densefold::cli {

/// The `file_flag` of `input`, repeated. Each value is added to `paths`, and `note` to the help.
flag files_flag(recording_input& input, std::vector<std::filesystem::path>& paths,
                std::string_view note);

/// Calls `use` with the number of each path. An error is reported with that path, and the rest go
/// on. At the end, throws if any failed.
void for_each_recording(std::span<const std::filesystem::path> paths,
                        const std::function<void(std::size_t number)>& use);

}  // namespace densefold::cli
