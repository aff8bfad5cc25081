#pragma once

// What every front end of the pipeline refuses, and what it warns of.

#include <cstdint>
#include <optional>
#include <vector>

#include "densefold/io/array.hpp"
#include "densefold/io/window_reader.hpp"

// Exported for the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

/// Throws `argument_error` if the options are wrong whatever the recording.
void check_options(const context& ctx, events::representation what,
                   const io::event_filters& filters, std::optional<events::sensor_size> sensor);

/// The values of a map that gives each pixel an x and a y. Throws `data_error` unless its shape is
/// the sensor's. `whose` is the opening of that error.
std::vector<float> pixel_map(const io::array& map, events::sensor_size sensor,
                             const message& whose);

/// How many windows of a stream may be written.
class output_limits {
 public:
  /// Without `max_bytes`, the limit follows the size of the input. A slip such as 50us for 50ms
  /// should not fill the disk, but a long recording may need terabytes.
  output_limits(const events::stream& source, std::uint64_t max_windows,
                std::optional<std::uint64_t> max_bytes, std::uint64_t input_bytes);

  /// Throws `limit_error` if so many windows pass a limit. Unless `is_exact`, there will be at
  /// least this many windows.
  void check(std::uint64_t num_windows, bool is_exact) const;

  /// Whether to stop and count the windows: the output is heading past a limit, and has grown so
  /// large that another pass over the input costs little beside it.
  bool is_worth_counting(std::uint64_t num_windows, const io::progress& read) const;

 private:
  std::uint64_t window_bytes_;
  std::uint64_t max_windows_;
  std::uint64_t max_bytes_;
};

/// A sentence, with its count, for each way in which events were dropped or repaired.
std::vector<message> describe_repairs(const event_tally& tally, events::sensor_size sensor);

}  // namespace densefold::detail
#pragma GCC visibility pop
