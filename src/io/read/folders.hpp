#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// Folders that are one recording: a ROS 2 bag, or a sequence of EVIMO2.
namespace densefold::detail {

inline constexpr std::string_view evimo2_times_name = "dataset_events_t.npy";

struct folder_listing {
  /// The files with the events, in order: a bag's parts, or EVIMO2's t, xy and p.
  std::vector<std::filesystem::path> parts{};
  /// The names of the parts that a bag's metadata lists, but that its folder lacks.
  std::vector<std::string> missing{};
};

/// It has no parts if `path` is no such folder.
folder_listing list_recording_folder(const std::filesystem::path& path);

/// The parts of that listing. It is exported for the command.
[[gnu::visibility("default")]] std::vector<std::filesystem::path> parts_of_recording(
    const std::filesystem::path& path);

}  // namespace densefold::detail
