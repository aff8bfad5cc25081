#include "io/read/folders.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>

#include "base/text.hpp"

namespace densefold::detail {
namespace {

/// The name of a bag's file without any ".zstd". Empty if it is no such file.
std::string plain_part_name(const std::filesystem::path& path) {
  const std::filesystem::path plain = path.extension() == ".zstd" ? path.stem() : path.filename();
  const bool is_part = plain.extension() == ".db3" || plain.extension() == ".mcap";
  return is_part && !plain.native().starts_with('.') ? plain.native() : "";
}

/// The metadata is YAML, but all that is needed of it are the lines "- NAME".
std::vector<std::string> listed_part_names(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::ifstream metadata(folder / "metadata.yaml");
  for (std::string line; std::getline(metadata, line);) {
    std::string_view item = trimmed(line);
    if (!item.starts_with("- ") || contains(item, ": ")) continue;
    item = trimmed(item.substr(2));
    if (item.starts_with('"') || item.starts_with('\'')) item = item.substr(1, item.size() - 2);
    if (std::string name = plain_part_name(item); !name.empty()) names.push_back(std::move(name));
  }
  return names;
}

/// The files of a bag in `folder`, by their `plain_part_name`.
std::map<std::string, std::filesystem::path> bag_files_in(const std::filesystem::path& folder) {
  std::map<std::string, std::filesystem::path> files;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = plain_part_name(entry.path());
    if (name.empty()) continue;
    // Playing a compressed bag leaves a plain copy beside each part, which may not be complete.
    std::filesystem::path& chosen = files[name];
    if (chosen.extension() != ".zstd") chosen = entry.path();
  }
  return files;
}

/// A recorder that dies leaves no metadata, but it has named its files "a/a_0.db3", "a/a_1.db3"...
bool is_named_by_recorder(const std::filesystem::path& folder, const std::string& name) {
  std::error_code absent;
  const std::string prefix = std::filesystem::canonical(folder, absent).filename().native() + '_';
  return name.starts_with(prefix) && is_digit(name[prefix.size()]) &&
         name[name.find_first_not_of("0123456789", prefix.size())] == '.';
}

folder_listing list_bag(const std::filesystem::path& folder) {
  const std::map<std::string, std::filesystem::path> files = bag_files_in(folder);
  const std::vector<std::string> listed = listed_part_names(folder);
  folder_listing bag;
  for (const std::string& name : listed) {
    if (files.contains(name)) {
      bag.parts.push_back(files.at(name));
    } else {
      bag.missing.push_back(name);
    }
  }
  if (!bag.parts.empty()) return bag;

  // The files have been renamed, or there is no metadata.
  if (files.size() >= listed.size()) bag.missing.clear();
  for (const auto& [name, path] : files) {
    if (listed.empty() && !is_named_by_recorder(folder, name)) return {};
    bag.parts.push_back(path);
  }
  std::ranges::sort(bag.parts, [](const std::filesystem::path& a, const std::filesystem::path& b) {
    return ::strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return bag;
}

}  // namespace

folder_listing list_recording_folder(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_directory(path, absent)) return {};
  if (!std::filesystem::exists(path / evimo2_times_name, absent)) return list_bag(path);
  return {.parts = {path / evimo2_times_name, path / "dataset_events_xy.npy",
                    path / "dataset_events_p.npy"}};
}

std::vector<std::filesystem::path> parts_of_recording(const std::filesystem::path& path) {
  return list_recording_folder(path).parts;
}

}  // namespace densefold::detail
