#pragma once

// A model's groups of layers and their sizes, from its Hugging Face config.json.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/bitmap/model.hpp"

// Exported for the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail::replay {

/// All layers of one kind are one group.
struct model_config {
  std::string architecture{};  ///< The config's `model_type`.
  std::vector<bitmap::group> groups{};
  std::vector<std::uint64_t> num_layers{};   ///< For each group.
  std::vector<std::uint64_t> block_bytes{};  ///< For each group, of all its layers and ranks.
};

/// `path` may be the model's folder. `cache_dtype` is the type of keys and values, where "auto" has
/// 16 bits. Throws `data_error` for an architecture that it does not know, and names it.
model_config read_model_config(std::filesystem::path path, std::uint64_t block_tokens,
                               std::string_view cache_dtype);

}  // namespace densefold::detail::replay
#pragma GCC visibility pop
