#pragma once

#include <string>

#include "cli/command.hpp"
#include "densefold/context.hpp"

namespace densefold::cli {

/// Where a command runs.
struct backend_choice {
  std::string name;
  std::optional<std::uint64_t> max_output_bytes;  ///< If it was given.
  context_options options;

  /// --backend, --threads, --memory and --budget.
  flag_group flags();
  /// --max-windows and --max-buffered.
  flag_group limit_flags();
  /// Those, and the one for a command that writes tensors.
  flag_group output_limit_flags();
  context open() const;
};

}  // namespace densefold::cli
