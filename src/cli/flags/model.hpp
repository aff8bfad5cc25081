#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "densefold/bitmap/model.hpp"

namespace densefold::cli {

struct described_model {
  bitmap::model served;
  std::vector<std::uint64_t> entry_bytes;
  std::string summary;  ///< A line for each group that was read from a config.
};

/// The flags that describe a model to `densefold replay`.
struct model_flags {
  std::optional<std::filesystem::path> config;
  std::optional<std::string> cache_dtype;
  std::vector<bitmap::group> groups;  ///< A `block_tokens` of 0 means the trace's block size.
  std::vector<std::uint64_t> entry_bytes;
  bitmap::model_options options;
  bool looks_ahead = false;

  flag_group flags();
  described_model build(std::uint64_t trace_block_tokens) const;
};

}  // namespace densefold::cli
