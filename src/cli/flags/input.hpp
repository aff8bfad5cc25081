#pragma once

// The flags that name a recording, and the passes that find its size and statistics.

#include <filesystem>
#include <functional>
#include <optional>

#include "cli/command.hpp"
#include "densefold/io/reader.hpp"
#include "densefold/tensor.hpp"
#include "io/table_columns.hpp"

namespace densefold::cli {

/// What a pass over a recording finds.
struct recording_stats {
  std::uint64_t count = 0;
  std::int64_t first_us = 0;
  std::int64_t last_us = 0;
  std::uint64_t positive = 0;
  std::uint64_t inversions = 0;  ///< Events that are earlier than the one before them.
  events::sensor_size bounds{1, 1};

  void add(const detail::table_columns& block);
};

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
  void warn_of(const auto& warnings) const {
    for (const auto& each : warnings) warn(detail::compose(path.string(), ": ", each));
  }
};

/// Takes a pass over `file` from its start, with a progress bar, and gives `use` each block.
void read_through(io::reader& file, bool is_preview,
                  const std::function<void(const detail::table_columns&)>& use);

/// Returns the smallest sensor that holds the events, and warns that it is a guess.
events::sensor_size infer_sensor(const recording_stats& stats);

/// As in "1280x720".
std::string to_string(events::sensor_size sensor);

}  // namespace densefold::cli
