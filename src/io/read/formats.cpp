#include "io/read/formats.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/wording.hpp"
#include "io/read/diagnostics.hpp"
#include "io/read/folders.hpp"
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
bool is_not_text(const input_file& /*file*/, std::string_view start) {
  return !looks_like_text(start);
}

bool is_named_bin(const input_file& file, std::string_view /*start*/) {
  const std::string name = lower_case(file.path().native());
  return name.ends_with(".bin") || name.ends_with(".bs2");
}

bool is_evimo2_folder(const input_file& file, std::string_view /*start*/) {
  return !file.parts().empty() && file.parts()[0].filename() == evimo2_times_name;
}

bool is_folder(const input_file& file, std::string_view /*start*/) { return !file.parts().empty(); }

std::unique_ptr<event_source> open_prophesee(input_file& file, const io::open_options& options) {
  const prophesee_header header(file);
  if (!options.input_format.empty()) return open_raw(file, header, options);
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

constexpr file_format prophesee_format{"% ", "a Prophesee recording", open_prophesee,
                                       "Prophesee RAW (EVT2, EVT2.1, EVT3, EVT4) and DAT",
                                       has_prophesee_header};
constexpr file_format atis_bin_format{"", "an N-MNIST .bin file", open_atis_bin,
                                      "N-MNIST files named *.bin or *.bs2", is_named_bin};

constexpr file_format hdf5_format(std::string_view signature, std::string_view name) {
  return {.signature = signature,
          .what = "an HDF5 file",
          .open = open_hdf5,
          .name = name,
          .is_recognised = has_superblock,
          .is_table = true,
          .has_streams = true,
          .is_read_by_offset = true};
}

constexpr file_format bag_format(std::string_view signature, std::string_view name) {
  return {.signature = signature,
          .what = "a ROS bag",
          .open = open_bag,
          .name = name,
          .is_recognised = signature.empty() ? is_folder : nullptr,
          .has_streams = true,
          .is_read_by_offset = true};
}

/// The first that matches is taken.
constexpr auto file_formats = std::to_array<file_format>({
    {.what = "a folder of EVIMO2",
     .open = open_evimo2,
     .is_recognised = is_evimo2_folder,
     .is_table = true},
    bag_format("", ""),
    prophesee_format,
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
    hdf5_format(hdf5_signature, "HDF5"),
    bag_format(ros1_bag_signature, "ROS bags"),
    bag_format(mcap_signature, ""),
    bag_format(sqlite_signature, ""),
    {"#ROSBAG", "a ROS bag of a version other than 2.0"},
    {.signature = matlab_signature,
     .what = "a MATLAB file",
     .open = open_matlab,
     .name = "MATLAB",
     .is_recognised = is_not_text,
     .is_table = true,
     .has_streams = true,
     .is_read_by_offset = true},
    {.signature = "PK\x03\x04",
     .what = "a ZIP archive",
     .open = open_zip,
     .name = ".npz, ZIP",
     .is_wrapper = true,
     .is_read_by_offset = true},
    {.signature = gzip_signature,
     .what = "compressed with gzip",
     .open = open_compressed,
     .name = "gzip",
     .is_wrapper = true},
    {.signature = zstd_signature,
     .what = "compressed with Zstandard",
     .open = open_compressed,
     .name = "Zstandard",
     .is_wrapper = true},
    {"PAR1", "a Parquet file"},
    {"\xFF\xFE", "text in UTF-16 rather than UTF-8"},
    {"\xFE\xFF", "text in UTF-16 rather than UTF-8"},
    {"version https://git-lfs", "a Git LFS pointer rather than the recording itself"},
    // An HDF5 file may begin with a user block, which can hold anything.
    hdf5_format("", ""),
    {.signature = "",
     .what = "text",
     .open = open_text,
     .name = "text",
     .is_recognised = is_text,
     .is_table = true},
    // After text, because a text file may also begin with these words.
    {"Event Stream", "an Event Stream file", open_event_stream, "Event Stream"},
    atis_bin_format,
    {"", "in an unknown format"},
});

std::string supported_formats() {
  std::string names;
  for (const file_format& format : file_formats) {
    if (!format.name.empty()) names.append(names.empty() ? "" : ", ").append(format.name);
  }
  return names;
}

void check_sensor_option(const io::open_options& options) {
  const auto [width, height] = options.sensor.value_or(events::sensor_size{1, 1});
  if (!sensor_if_valid(width, height)) {
    fail<argument_error>(the_option("sensor"), " is ", width, "x", height,
                         "; expected a width and a height from 1 to 65535");
  }
}

/// The format that the option `input_format` names, or else the detected one. Words with no header
/// may begin with any bytes, so detection overrules the option only where it is certain.
const file_format& format_given(input_file& file, std::string_view input_format) {
  constexpr std::array<std::string_view, 5> known{"evt2", "evt21", "evt3", "evt4", "atis-bin"};
  const file_format& found = format_of(file);
  if (input_format.empty()) return found;
  if (std::ranges::count(known, input_format) == 0) {
    fail<argument_error>(the_option("input_format"), " is ", excerpt(input_format),
                         "; expected one of ", comma_list(known));
  }
  const bool is_certain = found.signature.size() >= 4 || !file.parts().empty() ||
                          (found.is_wrapper && file.path().extension() == ".gz");
  if (found.open != nullptr && is_certain) return found;
  return input_format == "atis-bin" ? atis_bin_format : prophesee_format;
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

std::unique_ptr<event_source> open_with_plausible_unit(input_file& file, const file_format& format,
                                                       const io::open_options& options) try {
  return format.open(file, options);
} catch (const implausible_rate& doubt) {
  // A recording may begin with a quiet stretch or a burst, so look further if the file can rewind.
  if (!file.size_bytes()) throw;
  io::open_options settled = options;
  settled.time_unit = doubt.unit;
  file.rewind();
  if (!has_plausible_rate(*format.open(file, settled))) throw;
  file.rewind();
  return format.open(file, settled);
}

}  // namespace

const file_format& format_of(input_file& file) {
  const std::string_view start = file.peek();
  return *std::ranges::find_if(file_formats, [&](const file_format& format) {
    return start.starts_with(format.signature) &&
           (format.is_recognised == nullptr || format.is_recognised(file, start));
  });
}

void check_options_apply(const input_file& file, const file_format& format,
                         const io::open_options& options) {
  if (format.is_wrapper) return;
  const auto require = [&](bool applies, std::string_view option, std::string_view formats) {
    if (applies) return;
    fail<argument_error>(the_option(option), " is for ", formats, ", and ", file.name(), " is ",
                         format.what);
  };
  constexpr std::string_view tables = "text, NumPy, MATLAB and HDF5";
  require(format.is_table || !options.time_unit, "time_unit", tables);
  require(format.is_table || options.columns.empty(), "columns", tables);
  require(format.is_table || !options.one_based, "one_based", tables);
  require(format.has_streams || options.stream.empty(), "stream",
          "AEDAT 2.0 and 4, HDF5, MATLAB, ROS bags and archives");
  require(format.open == open_prophesee || format.open == open_hdf5 || !options.shift_time,
          "shift_time", "Prophesee's RAW, DAT and HDF5");
  require(
      format.open == open_prophesee || format.open == open_atis_bin || options.input_format.empty(),
      "input_format", "bytes with no header");
}

std::optional<std::uint64_t> find_superblock(const input_file& input, std::string_view start) {
  const std::uint64_t size = input.size_bytes().value_or(start.size());
  for (std::uint64_t at = 0; at < size; at = std::max<std::uint64_t>(512, 2 * at)) {
    std::string found(start.substr(std::min(at, start.size()), hdf5_signature.size()));
    if (found.size() < hdf5_signature.size() && input.size_bytes()) {
      found.resize(hdf5_signature.size());
      input.read_at(at, found);
    }
    if (found == hdf5_signature) return at;
  }
  return std::nullopt;
}

std::unique_ptr<event_source> open_by_content(input_file& file, const io::open_options& options) {
  check_sensor_option(options);
  if (file.peek().empty()) {
    fail<data_error>(file.name(), file.is_cut() ? " was cut short" : " is empty");
  }
  const file_format& format = format_given(file, options.input_format);
  if (&format == &file_formats.back()) {
    fail<data_error>(file.name(), " is in an unknown format; densefold reads ", supported_formats(),
                     ". Name the format of a camera's words with no header with ",
                     the_option("input_format"));
  }
  if (format.open == nullptr) refuse(file, format.what);
  check_options_apply(file, format, options);
  if (format.is_read_by_offset && !file.size_bytes()) file.copy_to_file();
  std::unique_ptr<event_source> source = open_with_plausible_unit(file, format, options);
  return options.one_based ? counted_from_zero(file, std::move(source)) : std::move(source);
}

void refuse(const input_file& file, std::string_view what) {
  fail<data_error>(file.name(), " is ", what, ", which is not supported; densefold reads ",
                   supported_formats());
}

}  // namespace densefold::detail
