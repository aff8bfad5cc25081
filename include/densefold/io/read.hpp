#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "densefold/events/table.hpp"
#include "densefold/io/reader.hpp"

#pragma GCC visibility push(default)
namespace densefold::io {

struct recording {
  /// In file order, with the origin at the top left. Times are the sensor's clock, with no shift to
  /// zero, and may step back; coordinates may lie outside the sensor. Polarity is 0 or 1.
  densefold::events::table events{};
  /// Unset if the file does not tell. `events::bounding_sensor` then gives a lower bound.
  std::optional<densefold::events::sensor_size> sensor{};
  std::string format{};            ///< As `reader::format`.
  std::uint64_t num_triggers = 0;  ///< How many triggers were read, kept or not.
  /// What was skipped or looks damaged, with counts. Show these to the user.
  std::vector<std::string> warnings{};
  std::vector<densefold::events::trigger> triggers{};  ///< Edges of external signals.
};

/// Reads a whole recording from a file or a pipe. The content decides the format; only an N-MNIST
/// file needs its name, *.bin. A file that was cut short gives its whole events and a warning.
///
/// Throws `io_error` if the file cannot be read, `data_error` if it is empty, damaged, ambiguous or
/// in another format, and `limit_error` if its events, at 13 bytes each, do not fit in memory.
recording read(const std::filesystem::path& path, const open_options& options = {});

struct read_options {
  /// Keeps the events and triggers whose stored time is in [start_us, end_us), wherever in the file
  /// they are. To find them without reading all of it, use a `time_index`.
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  /// Called after each block of the file. It may throw, to end the read.
  std::function<void()> on_block{};
};

/// Reads on from where `file` stands. Triggers and warnings cover only the part that was read.
recording read(reader& file, const read_options& options = {});

}  // namespace densefold::io
#pragma GCC visibility pop
