#include "io/read/folders.hpp"

#include <algorithm>
#include <cstring>

#include "base/wording.hpp"

namespace densefold::detail {
namespace {

constexpr std::string_view compressed_part_suffix = ".zstd";

/// A recorder that dies leaves no metadata, but it has named its files "a/a_0.db3", "a/a_1.db3"...
bool is_named_by_recorder(const std::filesystem::path& part) {
  std::error_code absent;
  const std::string prefix =
      std::filesystem::canonical(part.parent_path(), absent).filename().native() + '_';
  const std::string name = part.filename();
  return name.starts_with(prefix) && is_digit(name[prefix.size()]) &&
         name[name.find_first_not_of("0123456789", prefix.size())] == '.';
}

std::vector<std::filesystem::path> bag_parts_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> parts;
  std::error_code absent;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder, absent)) {
    const std::string name = path.filename();
    // Playing a compressed bag leaves a decompressed copy of each part beside it.
    const bool is_copy =
        std::filesystem::exists(path.native() + std::string(compressed_part_suffix), absent);
    if (is_bag_part_name(name) && !name.starts_with('.') && !is_copy) parts.push_back(path);
  }
  if (!std::filesystem::exists(folder / bag_metadata_name, absent) &&
      !std::ranges::all_of(parts, is_named_by_recorder)) {
    return {};
  }
  std::ranges::sort(parts, [](const std::filesystem::path& a, const std::filesystem::path& b) {
    return ::strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return parts;
}

}  // namespace

bool is_bag_part_name(std::string_view name) {
  if (name.ends_with(compressed_part_suffix)) name.remove_suffix(compressed_part_suffix.size());
  return name.ends_with(".db3") || name.ends_with(".mcap");
}

std::vector<std::filesystem::path> parts_of_recording(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_directory(path, absent)) return {};
  if (!std::filesystem::exists(path / evimo2_times_name, absent)) return bag_parts_in(path);
  return {path / evimo2_times_name, path / "dataset_events_xy.npy", path / "dataset_events_p.npy"};
}

}  // namespace densefold::detail
