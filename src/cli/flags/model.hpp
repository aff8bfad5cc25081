#pragma once

#include <cstdint>
#include <vector>

#include "cli/command.hpp"
#include "densefold/bitmap/model.hpp"

namespace densefold::cli {

/// A model, as `densefold replay` is told of it.
struct model_flags {
  std::vector<bitmap::group> groups{{}};  ///< A `block_tokens` of 0 is the trace's.
  bitmap::model_options options;
  bool looks_ahead = false;

  flag_group flags();
  /// Every block must be a multiple of the trace's, which says nothing of shorter prefixes.
  bitmap::model build(std::uint64_t trace_block_tokens) const;
};

}  // namespace densefold::cli
