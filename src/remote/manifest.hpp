#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace densefold::detail::remote {

/// A runner.toml as it is written. A key that is absent, or of another type, is unset.
struct manifest {
  std::optional<std::string> name;
  std::optional<std::string> version;
  std::optional<std::int64_t> interface_version;
  std::optional<std::string> platform;
  std::optional<std::string> path;
  std::optional<std::string> backend;
};

/// Throws `data_error` if the file cannot be read, or is not TOML.
manifest read_manifest(const std::filesystem::path& file);

}  // namespace densefold::detail::remote
