#pragma once

#include <string>

#include "cli/command.hpp"
#include "densefold/context.hpp"

namespace densefold::cli {

/// Where a command runs.
struct backend_choice {
  std::string name;
  context_options options;

  /// --backend, --threads, --memory and --budget.
  flag_group flags();
  /// --max-windows and --max-buffered.
  flag_group limit_flags();
  context open() const;
};

}  // namespace densefold::cli
