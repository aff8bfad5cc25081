#pragma once

#include <filesystem>

namespace densefold::cli {

/// From now on, Ctrl-C and its like remove this file before they end the program. The path may be
/// empty, and need not go on existing.
void remove_if_interrupted(const std::filesystem::path& path);

}  // namespace densefold::cli
