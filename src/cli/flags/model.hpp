#pragma once

#include <cstdint>
#include <vector>

#include "cli/command.hpp"
#include "densefold/bitmap/model.hpp"

namespace densefold::cli {

/// The flags that describe a model to `densefold replay`.
struct model_flags {
  std::vector<bitmap::group> groups{{}};  ///< A `block_tokens` of 0 means the trace's block size.
  bitmap::model_options options;
  bool looks_ahead = false;

  flag_group flags();
  /// Every block size must be a multiple of the trace's, since a trace has no ids within a block.
  bitmap::model build(std::uint64_t trace_block_tokens) const;
};

}  // namespace densefold::cli
