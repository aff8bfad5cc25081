#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "densefold/events/representation.hpp"

// The flags that say which tensor to make, for its own subcommand and for preprocess.
namespace densefold::cli {

/// Each is in its subcommand's file.
/// @{
std::vector<flag> own_flags(events::voxel_options& options);
std::vector<flag> own_flags(events::frame_options& options);
std::vector<flag> own_flags(events::surface_options& options);
std::vector<flag> own_flags(events::histogram_options& options);
std::vector<flag> own_flags(events::density_options& options);
std::vector<flag> own_flags(events::tore_options& options);
std::vector<flag> own_flags(events::bina_rep_options& options);
std::vector<flag> own_flags(events::hats_options& options);
/// @}

/// --dtype, --start, --end and --convention.
struct common_tensor_flags {
  /// `dtypes` is the help for --dtype, which without it is left out.
  void add_to(std::vector<flag>& flags, std::string_view dtypes);
  void apply_to(events::representation& what) const;

  std::optional<dtype> type;
  std::optional<std::int64_t> start_us;
  std::optional<std::int64_t> end_us;
  events::convention convention = events::convention::densefold;
};

// For the options that several tensors have.
inline constexpr std::string_view float_types = "float16, float32 or float64";
inline constexpr const char* rectify_help =
    "A (height, width, 2) array, as .npy or HDF5: where each pixel's events move";
flag bins_flag(std::int64_t& bins, bool is_required = false);
flag partial_flag(std::optional<bool>& keep_partial);
flag merge_flag(bool& merge_polarities);
flag overflow_flag(std::optional<bool>& wraps);

}  // namespace densefold::cli
