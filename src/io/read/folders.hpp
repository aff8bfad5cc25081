#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// Folders that are one recording: a ROS 2 bag, or a sequence of EVIMO2.
namespace densefold::detail {

inline constexpr std::string_view evimo2_times_name = "dataset_events_t.npy";

/// The files with the events, in order: a bag's parts, or EVIMO2's t, xy and p. Empty if `path` is
/// no such folder.
std::vector<std::filesystem::path> parts_of_recording(const std::filesystem::path& path);

/// The names of those files that a bag's metadata lists, but that its folder lacks.
std::vector<std::string> missing_bag_parts(const std::filesystem::path& folder);

}  // namespace densefold::detail
