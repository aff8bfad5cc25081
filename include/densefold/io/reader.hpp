#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/error.hpp"
#include "densefold/events/raw.hpp"
#include "densefold/events/view.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
class recording_feed;
}

namespace densefold::io {

struct read_options;
struct recording;

enum class time_unit : std::uint8_t { s, ms, us, ns };

/// What a file may not say itself. If an option is needed and not given, the error names it.
struct open_options {
  /// For text, NumPy, MATLAB and HDF5: what each column holds, as in "x,y,p,t". "_" skips a column.
  /// By default their names tell, or else their values. For HDF5 it may also name four datasets, as
  /// in "t=/a/when,x=/a/u,y=/a/v,p=/a/s".
  std::string columns{};
  /// For text, NumPy, MATLAB and HDF5. By default the column's name gives the unit. Without that,
  /// whole numbers are microseconds and fractions are seconds, unless the values make that
  /// doubtful.
  std::optional<io::time_unit> time_unit{};
  /// For a file that does not give the size.
  std::optional<events::sensor_size> sensor{};
  /// For a file with several recordings: "left" or "right". In AEDAT 2.0 it is a camera's number.
  /// It may also be a ROS bag's topic, the id or the camera of a stream in AEDAT 4, a member of a
  /// ZIP archive, a variable of MATLAB, a group or a dataset of HDF5, or a sample's number in SHD.
  std::string stream{};
  /// How many threads may decompress or parse. With 0, as many as a context would take.
  unsigned threads = 0;
  /// For Prophesee's files: whether times are on the clock that Metavision shows by default, which
  /// starts near the first event. Labels that were made with Metavision are on that clock.
  bool shift_time = false;
  /// For bytes with no header, or none that tells: "evt2", "evt21", "evt3", "evt4" or "atis-bin".
  std::string input_format{};
  /// For a table whose x and y count from 1, as MATLAB's often do. They are then made to count from
  /// 0. By default they stay as stored.
  bool one_based = false;
};

/// Reads a recording of any length from a file, a bag's folder or a pipe, a block at a time, in
/// bounded memory. Formats and events are those of `read`. Move-only.
///
/// One pass takes either events or raw words. A block is valid until the next block or `rewind`.
/// Any call that reads throws `io_error` if it cannot, and `data_error`, with the byte offset, if
/// the file is damaged.
class reader {
 public:
  static constexpr std::uint64_t default_raw_bytes = std::uint64_t{2} << 20;

  /// Reads the header. Throws `data_error` if the file is empty, ambiguous or in another format.
  explicit reader(const std::filesystem::path& path, const open_options& options = {});
  reader(reader&&) noexcept;
  reader& operator=(reader&&) noexcept;
  ~reader();

  /// Unset if neither the file nor the options tell.
  std::optional<events::sensor_size> sensor() const;
  /// "evt2", "evt21", "evt3", "evt4", "dat", "aedat2", "aedat3.1", "aedat4", "es", "hdf5",
  /// "atis-bin", "npy", "npz", "text", "mat", "evimo2", "rosbag", "db3" or "mcap". A compressed
  /// file has the format of what it holds.
  std::string_view format() const;
  /// Set if the file holds EVT2 or EVT3 words, which `next_raw` can give. Unset also if their times
  /// are to be shifted, by the option or by the header's line t0.
  std::optional<events::raw_format> raw_format() const;

  /// The next events, as arrays of the types of an `events::table`. Empty only at the end. By
  /// default they are few enough to stay in the cache. Threads and GPUs want more: `wanted` asks
  /// for roughly that many, up to 2^24, and on a pipe may wait for them.
  events::view next_events(std::uint64_t wanted = 0) DENSEFOLD_BORROWED;
  /// As above, and appends the triggers that it passes. The call that finds the end may add some.
  events::view next_events(std::vector<events::trigger>& triggers) DENSEFOLD_BORROWED;

  /// The next whole words, not decoded: `max_bytes` of them, or one word if that is more. Shorter
  /// only at the end, and then empty. Throws `argument_error` if there is no `raw_format`.
  events::raw_view next_raw(std::uint64_t max_bytes = default_raw_bytes) DENSEFOLD_BORROWED;

  /// How much of the file has been given or skipped, header included.
  std::uint64_t position_bytes() const;
  /// Unset for a pipe.
  std::optional<std::uint64_t> size_bytes() const;

  /// False for a pipe.
  bool can_rewind() const;
  /// Before the first block: copies all of a pipe to an unnamed file in `TMPDIR`, and reads that.
  void make_rewindable();
  /// Starts another pass, with fresh counts. Throws `io_error` unless `can_rewind`.
  void rewind();

  /// How many triggers `next_events` has passed.
  std::uint64_t num_triggers() const;
  /// What was skipped or looks damaged so far, with counts. Show these to the user.
  std::vector<std::string> warnings() const;
  /// The warnings after `next_raw`, given the tally of whatever decoded the words.
  std::vector<std::string> warnings(const events::raw_tally& decoded) const;
  /// The same warnings, each with the options that it mentions. Pass `decoded` after `next_raw`.
  std::vector<message> warning_messages(const std::optional<events::raw_tally>& decoded = {}) const;

 private:
  friend class detail::recording_feed;
  friend class time_index;
  friend recording read(reader& file, const read_options& options);
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace densefold::io
#pragma GCC visibility pop
