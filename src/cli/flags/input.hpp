#pragma once

// The flags that name a recording, and the pass that finds its size.

#include <filesystem>
#include <optional>

#include "cli/command.hpp"
#include "densefold/io/reader.hpp"
#include "densefold/tensor.hpp"

namespace densefold::cli {

/// The recording that a command reads.
struct recording_input {
  std::filesystem::path path;
  io::open_options options;

  flag file_flag();
  /// The flags for what a file may not say itself, such as --sensor and --time-unit.
  flag_group option_flags();

  io::reader open(unsigned threads = 0) const {
    io::open_options chosen = options;
    chosen.threads = threads;
    return io::reader(path, chosen);
  }

  /// The size from --sensor, with a warning if the file gives another; or else the file's.
  std::optional<events::sensor_size> stated_sensor(const io::reader& file) const;
  /// The `stated_sensor`. Without one, infers it in a first pass if `may_guess`, or else throws.
  events::sensor_size sensor_of(io::reader& file, bool may_guess) const;
  /// Returns `bounds`, the smallest sensor that holds the events, and warns that it is a guess.
  events::sensor_size inferred_sensor(events::sensor_size bounds) const;
  void warn_of(const auto& warnings) const {
    for (const auto& each : warnings) warn(detail::compose(path.string(), ": ", each));
  }
};

/// As in "1280x720".
std::string to_string(events::sensor_size sensor);

}  // namespace densefold::cli
