#include "io/read/formats.hpp"

#include <algorithm>
#include <array>

#include "base/wording.hpp"
#include "io/read/diagnostics.hpp"
#include "io/read/hdf5/format/file.hpp"
#include "io/table_columns.hpp"

namespace densefold::detail {
namespace {

bool looks_like_text(std::string_view start) {
  constexpr std::size_t enough = 256;
  return std::ranges::none_of(start.substr(0, enough),
                              [](char c) { return is_control(c) && c != '\n'; });
}

/// Comments in text may begin with "% " too, but then rows of numbers follow them.
bool has_prophesee_header(const input_file& /*file*/, std::string_view start) {
  if (start.starts_with("% evt ")) return true;
  std::string_view rest = start;
  while (rest.starts_with('%') && contains(rest, "\n")) rest.remove_prefix(rest.find('\n') + 1);
  const std::string_view header = start.substr(0, start.size() - rest.size());
  return contains(header, "\n% evt ") || !looks_like_text(rest) || !contains(rest, "\n");
}

bool is_text(const input_file& /*file*/, std::string_view start) { return looks_like_text(start); }

bool is_named_bin(const input_file& file, std::string_view /*start*/) {
  return lower_case(file.name()).ends_with(".bin");
}

std::unique_ptr<event_source> open_prophesee(input_file& file, const io::open_options& options) {
  const prophesee_header header(file);
  if (header.empty()) refuse(file, "in an unknown format");
  const bool has_raw_key = header.has("format") || header.has("evt") || header.has("system_id");
  if (header["data"].starts_with("file containing") || (header.has("version") && !has_raw_key)) {
    return open_dat(file, header);
  }
  if (header.is_cut() && !has_raw_key) fail_in_cut_header(file);
  return open_raw(file, header, options);
}

bool has_superblock(const input_file& file, std::string_view start) {
  return find_superblock(file, start).has_value();
}

constexpr file_format hdf5_format{.signature = "\x89HDF\r\n\x1A\n",
                                  .what = "an HDF5 file",
                                  .open = open_hdf5,
                                  .name = "HDF5",
                                  .is_table = true,
                                  .has_streams = true};

/// The first that matches is taken.
constexpr auto file_formats = std::to_array<file_format>({
    {"% ", "a Prophesee recording", open_prophesee, "Prophesee RAW (EVT2, EVT2.1, EVT3) and DAT",
     has_prophesee_header},
    {.signature = "#!AER-DAT2.",
     .what = "an AEDAT 2.0 file",
     .open = open_aedat2,
     .name = "AEDAT 2.0",
     .has_streams = true},
    {"#!AER-DAT3.1", "an AEDAT 3.1 file", open_aedat3, "AEDAT 3.1"},
    {"#!AER-DAT1.", "an AEDAT 1.0 file"},
    {"#!AER-DAT3.0", "an AEDAT 3.0 file"},
    {.signature = "#!AER-DAT4.",
     .what = "an AEDAT 4 file",
     .open = open_aedat4,
     .name = "AEDAT 4",
     .has_streams = true},
    {"#!AER-DAT", "an AEDAT file of an unknown version"},
    {.signature = "\x93NUMPY",
     .what = "a NumPy .npy file",
     .open = open_npy,
     .name = ".npy",
     .is_table = true},
    hdf5_format,
    {.signature = "PK\x03\x04",
     .what = "a NumPy .npz file",
     .open = open_npz,
     .name = ".npz",
     .is_table = true,
     .has_streams = true},
    {"#ROSBAG", "a ROS bag"},
    {"\x89MCAP", "an MCAP file"},
    {"MATLAB ", "a MATLAB .mat file"},
    {"PAR1", "a Parquet file"},
    {"\x1F\x8B\x08", "compressed with gzip"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd"},
    {"\xFF\xFE", "text in UTF-16 rather than UTF-8"},
    {"\xFE\xFF", "text in UTF-16 rather than UTF-8"},
    {"version https://git-lfs", "a Git LFS pointer rather than the recording itself"},
    // An HDF5 file may begin with a user block, which can hold anything.
    {"", hdf5_format.what, open_hdf5, "", has_superblock, true, true},
    {.signature = "",
     .what = "text",
     .open = open_text,
     .name = "text",
     .is_recognised = is_text,
     .is_table = true},
    // After text, because a text file may also begin with these words.
    {"Event Stream", "an Event Stream file", open_event_stream, "Event Stream"},
    {"", "an N-MNIST .bin file", open_atis_bin, "N-MNIST files named *.bin", is_named_bin},
    {"", "in an unknown format"},
});

void check_sensor_option(const io::open_options& options) {
  const auto [width, height] = options.sensor.value_or(events::sensor_size{1, 1});
  if (std::min(width, height) < 1 || std::max(width, height) > UINT16_MAX) {
    fail<argument_error>(the_option("sensor"), " is ", width, "x", height,
                         "; expected a width and a height from 1 to 65535");
  }
}

void check_options_apply(const input_file& file, const file_format& format,
                         const io::open_options& options) {
  const auto require = [&](bool applies, std::string_view option, std::string_view formats) {
    if (applies) return;
    fail<argument_error>(the_option(option), " is for ", formats, ", and ", file.name(), " is ",
                         format.what);
  };
  require(format.is_table || !options.time_unit, "time_unit", "text, NumPy and HDF5");
  require(format.is_table || options.columns.empty(), "columns", "text, NumPy and HDF5");
  require(format.has_streams || options.stream.empty(), "stream", "AEDAT 2.0 and 4, HDF5 and .npz");
  require(format.open == open_prophesee || format.open == open_hdf5 || !options.shift_time,
          "shift_time", "Prophesee's RAW, DAT and HDF5");
}

/// Reads on until the event rate is plausible for a camera. False if it never is in the first 2^22
/// events.
bool has_plausible_rate(event_source& source) {
  constexpr std::uint64_t enough_events = std::uint64_t{1} << 22;
  event_rate_check rate;
  for (std::uint64_t count = 0; count < enough_events;) {
    const auto [t, x, y, p] = table_columns(source.next_events(nullptr, 0));
    if (t.empty()) break;
    for (std::size_t i = 0; i < t.size(); ++i) rate.add(static_cast<double>(t[i]), x[i], y[i]);
    count += t.size();
    if (count > 1024 && rate.problem().empty()) return true;
  }
  return false;
}

}  // namespace

const file_format& format_of(input_file& file) {
  const std::string_view start = file.peek();
  return *std::ranges::find_if(file_formats, [&](const file_format& format) {
    return start.starts_with(format.signature) &&
           (format.is_recognised == nullptr || format.is_recognised(file, start));
  });
}

std::unique_ptr<event_source> open_by_content(input_file& file, const io::open_options& options) {
  check_sensor_option(options);
  if (file.peek().empty()) fail<data_error>(file.name(), " is empty");
  const file_format& format = format_of(file);
  if (format.open == nullptr) refuse(file, format.what);
  check_options_apply(file, format, options);
  try {
    return format.open(file, options);
  } catch (const implausible_rate& doubt) {
    // A recording may begin with a quiet stretch or a burst, so look further if the file can
    // rewind.
    if (!file.size_bytes()) throw;
    io::open_options settled = options;
    settled.time_unit = doubt.unit;
    file.rewind();
    if (!has_plausible_rate(*format.open(file, settled))) throw;
    file.rewind();
    return format.open(file, settled);
  }
}

void refuse(const input_file& file, std::string_view what) {
  std::string names;
  for (const file_format& format : file_formats) {
    if (!format.name.empty()) names.append(names.empty() ? "" : ", ").append(format.name);
  }
  fail<data_error>(file.name(), " is ", what, ", which is not supported; densefold reads ", names);
}

}  // namespace densefold::detail
