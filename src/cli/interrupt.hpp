#pragma once

#include <filesystem>

namespace densefold::cli {

/// From now on, Ctrl-C and its like remove this file before they end the program. The path may be
/// empty, and need not go on existing.
void remove_if_interrupted(const std::filesystem::path& path);

/// From now on, the first Ctrl-C or its like only sets `pending_stop`, for the program to clean up
/// and then raise that signal again.
void defer_interrupts();
/// 0 until a signal has come.
int pending_stop();

}  // namespace densefold::cli
