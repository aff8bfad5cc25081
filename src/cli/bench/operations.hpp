#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "cli/bench/workload.hpp"
#include "cli/flags/input.hpp"

namespace densefold::cli::bench {

enum class operation : std::uint8_t { fold, voxel, frames, surface, noop };

/// An operation with its input, which can be had in any size.
struct subject {
  std::string description;  ///< As in "5 bins at 1280x720".
  std::string origin;       ///< A path, or empty if the input is generated.
  std::string_view unit;    ///< What sizes count, in the singular, as in "event".
  std::uint64_t default_size = 1;
  /// The range of a sweep.
  std::uint64_t smallest_size = 1;
  std::uint64_t largest_size = 1;
  std::function<workload(std::uint64_t size)> at_size;
};

/// Reads the input, unless its path is empty. A file of folds cannot be resized.
subject subject_of(operation op, const recording_input& input);

/// The smallest call that reaches a backend: the highest set bit of one byte.
workload noop_workload();

}  // namespace densefold::cli::bench
