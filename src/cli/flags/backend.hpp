#pragma once

#include <string>

#include "cli/command.hpp"
#include "densefold/context.hpp"

namespace densefold::cli {

/// Where a command runs.
struct backend_choice {
  std::string name;
  std::optional<std::uint64_t> max_output_bytes;  ///< Set only if --max-output was given.
  context_options options;

  /// --backend, --threads, --memory and --budget.
  flag_group flags();
  /// --max-windows and --max-buffered.
  flag_group limit_flags();
  /// `limit_flags` and --max-output, for a command that writes tensors.
  flag_group output_limit_flags();
  context open() const;
};

}  // namespace densefold::cli
