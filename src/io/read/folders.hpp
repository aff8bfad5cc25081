#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

// Folders that are one recording: a ROS 2 bag, or a sequence of EVIMO2.
namespace densefold::detail {

inline constexpr std::string_view evimo2_times_name = "dataset_events_t.npy";
inline constexpr std::string_view bag_metadata_name = "metadata.yaml";

/// Whether the name is that of a ROS 2 bag's file: *.db3 or *.mcap, and perhaps .zstd after that.
bool is_bag_part_name(std::string_view name);

/// The files with the events, in order: a bag's parts, or EVIMO2's t, xy and p. Empty if `path` is
/// no such folder.
std::vector<std::filesystem::path> parts_of_recording(const std::filesystem::path& path);

}  // namespace densefold::detail
