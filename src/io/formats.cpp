#include "io/formats.hpp"

#include <algorithm>
#include <array>

#include "io/ascii.hpp"
#include "io/flaws.hpp"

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

std::unique_ptr<event_source> open_prophesee(input_file& file,
                                             const io::open_options& /*options*/) {
  const prophesee_header header(file);
  if (header.empty()) refuse(file, "in an unknown format");
  const bool has_raw_key = header.has("format") || header.has("evt") || header.has("system_id");
  if (header["data"].starts_with("file containing") || (header.has("version") && !has_raw_key)) {
    return open_dat(file, header);
  }
  if (header.is_cut() && !has_raw_key) fail_in_cut_header(file);
  return open_raw(file, header);
}

struct file_format {
  std::string_view signature;
  std::string_view what;
  /// Null for a format that is only named in an error.
  std::unique_ptr<event_source> (*open)(input_file&, const io::open_options&) = nullptr;
  /// Where the signature is not enough.
  bool (*is_recognised)(const input_file&, std::string_view start) = nullptr;
  /// Whether it takes the options `columns` and `time_unit`.
  bool is_table = false;
  /// Whether it takes the option `stream`.
  bool has_streams = false;
};

/// The first that matches is taken.
constexpr auto file_formats = std::to_array<file_format>({
    {"% ", "a Prophesee recording", open_prophesee, has_prophesee_header},
    {"#!AER-DAT2.", "an AEDAT 2.0 file", open_aedat2},
    {"#!AER-DAT3.1", "an AEDAT 3.1 file", open_aedat3},
    {"#!AER-DAT1.", "an AEDAT 1.0 file"},
    {"#!AER-DAT3.0", "an AEDAT 3.0 file"},
    {.signature = "#!AER-DAT4.",
     .what = "an AEDAT 4 file",
     .open = open_aedat4,
     .has_streams = true},
    {"#!AER-DAT", "an AEDAT file of an unknown version"},
    {.signature = "\x93NUMPY", .what = "a NumPy .npy file", .open = open_npy, .is_table = true},
    {.signature = "\x89HDF\r\n\x1A\n",
     .what = "an HDF5 file",
     .open = open_hdf5,
     .is_table = true,
     .has_streams = true},
    {.signature = "PK\x03\x04",
     .what = "a NumPy .npz file",
     .open = open_npz,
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
    {.signature = "",
     .what = "text",
     .open = open_text,
     .is_recognised = is_text,
     .is_table = true},
    {"Event Stream", "an Event Stream file", open_event_stream},  // Text may have this title.
    {"", "an N-MNIST .bin file", open_atis_bin, is_named_bin},
});

void check_sensor_option(const io::open_options& options) {
  const auto [width, height] = options.sensor.value_or(events::sensor_size{1, 1});
  if (std::min(width, height) < 1 || std::max(width, height) > UINT16_MAX) {
    fail<argument_error>("the option sensor is ", width, "x", height,
                         "; expected a width and a height from 1 to 65535");
  }
}

}  // namespace

std::unique_ptr<event_source> open_by_content(input_file& file, const io::open_options& options) {
  check_sensor_option(options);
  const std::string_view start = file.peek();
  if (start.empty()) fail<data_error>(file.name(), " is empty");
  for (const file_format& format : file_formats) {
    if (!start.starts_with(format.signature)) continue;
    if (format.is_recognised != nullptr && !format.is_recognised(file, start)) continue;
    if (format.open == nullptr) refuse(file, format.what);
    if (!format.is_table && (!options.columns.empty() || options.time_unit)) {
      fail<argument_error>("the option ", options.time_unit ? "time_unit" : "columns",
                           " is for text, NumPy and HDF5, and ", file.name(), " is ", format.what);
    }
    if (!format.has_streams && !options.stream.empty()) {
      fail<argument_error>("the option stream is for AEDAT 4, HDF5 and .npz, and ", file.name(),
                           " is ", format.what);
    }
    return format.open(file, options);
  }
  refuse(file, "in an unknown format");
}

}  // namespace densefold::detail
