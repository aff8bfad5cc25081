#pragma once

#include <filesystem>
#include <optional>

#include "cli/command.hpp"
#include "densefold/io/read.hpp"

namespace densefold::cli {

/// The recording that a command reads.
struct recording_input {
  std::filesystem::path path;
  std::optional<events::sensor_size> sensor;

  flag file_flag();
  flag sensor_flag();

  /// Also prints the reader's warnings.
  io::recording read() const;
  /// That of --sensor, else of the file, else inferred from the events, with a warning.
  events::sensor_size sensor_for(context& ctx, const io::recording& recording) const;
};

/// How many events are earlier than the one before them.
std::uint64_t count_inversions(const events::table& events);

/// As in "1280x720".
std::string to_string(events::sensor_size sensor);

}  // namespace densefold::cli
