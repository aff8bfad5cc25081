#pragma once

// What one pass over events finds, for `densefold info` and for Python.

#include <cstdint>
#include <optional>
#include <vector>

#include "densefold/io/window_reader.hpp"
#include "io/table_columns.hpp"
#include "io/write/picture.hpp"

// Exported for the command and for Python, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

/// Counts of events over time, in bounded memory. Bin i has the times t for which `t >> shift` is
/// `first_bin + i`.
struct time_histogram {
  struct bin {
    std::uint64_t off = 0;
    std::uint64_t on = 0;
  };

  /// Takes in this range of times, which holds all earlier ones. Bins double in width until there
  /// are at most `max_bins`, which is at least 2.
  void cover(std::int64_t earliest_us, std::int64_t latest_us, std::uint64_t max_bins);
  bin& at(std::int64_t time_us) { return bins[(time_us >> shift) - first_bin]; }

  int shift = 0;
  std::int64_t first_bin = 0;
  std::vector<bin> bins;
};

/// The times are 0 while there are no events.
struct recording_summary {
  void add(const table_columns& block);

  /// From the earliest time to the latest.
  std::uint64_t duration_us() const {
    return static_cast<std::uint64_t>(latest_us) - static_cast<std::uint64_t>(earliest_us);
  }
  /// Events a second. Unset if the duration is 0.
  std::optional<double> rate_hz() const;

  std::optional<events::sensor_size> sensor{};  ///< Set it first, to count `out_of_range`.
  std::uint64_t count = 0;
  std::uint64_t positive = 0;
  std::uint64_t inversions = 0;  ///< Events that are earlier than the one before them.
  std::uint64_t out_of_range = 0;
  std::int64_t first_us = 0;  ///< In the order of the events.
  std::int64_t last_us = 0;
  std::int64_t earliest_us = 0;
  std::int64_t latest_us = 0;
  events::sensor_size bounds{1, 1};  ///< The smallest sensor that holds the events.
  time_histogram histogram{};
};

/// Takes a pass over `file`, from its start. The reader then has the warnings and the triggers'
/// count.
recording_summary summarize(io::reader& file, std::optional<events::sensor_size> sensor,
                            io::pull_options options);

/// A chart of the rates of all, ON and OFF events over time.
picture draw_rate(const recording_summary& found);

}  // namespace densefold::detail
#pragma GCC visibility pop
