#pragma once

#include <memory>

#include "densefold/io/reader.hpp"
#include "io/read/event_source.hpp"
#include "io/read/input_file.hpp"
#include "io/read/prophesee/header.hpp"

namespace densefold::detail {

// The first bytes of those formats that more than one file must recognise.
inline constexpr std::string_view hdf5_signature = "\x89HDF\r\n\x1A\n";
inline constexpr std::string_view matlab_signature = "MATLAB ";
inline constexpr std::string_view ros1_bag_signature = "#ROSBAG V2.0\n";
inline constexpr std::string_view mcap_signature = "\x89MCAP0\r\n";
inline constexpr std::string_view sqlite_signature{"SQLite format 3\0", 16};
inline constexpr std::string_view gzip_signature = "\x1F\x8B\x08";
inline constexpr std::string_view zstd_signature = "\x28\xB5\x2F\xFD";

struct file_format {
  std::string_view signature{};
  std::string_view what{};
  /// Null for a format that is only named in an error.
  std::unique_ptr<event_source> (*open)(input_file&, const io::open_options&) = nullptr;
  /// For the list of supported formats in an error. Empty to leave it out.
  std::string_view name{};
  /// A further test, if the signature is not enough.
  bool (*is_recognised)(const input_file&, std::string_view start) = nullptr;
  /// Whether it takes the options `columns`, `time_unit` and `one_based`.
  bool is_table = false;
  /// Whether it takes the option `stream`.
  bool has_streams = false;
  /// Whether it holds a file of another format, to which the options go.
  bool is_wrapper = false;
  /// Whether a pipe must first be copied to a file.
  bool is_read_by_offset = false;
};

/// The format of a file whose position is 0. If it is unknown, the result has no `open`.
const file_format& format_of(input_file& file);

/// Detects the format of a file whose position is 0, and opens it.
std::unique_ptr<event_source> open_by_content(input_file& file, const io::open_options& options);

/// Throws `argument_error` if an option is set that the format does not take.
void check_options_apply(const input_file& file, const file_format& format,
                         const io::open_options& options);

/// Where HDF5's superblock lies: at byte 0, or after a user block of 512, 1024, 2048... bytes.
/// `start` is the first bytes of `input`, and all that is searched of a pipe.
std::optional<std::uint64_t> find_superblock(const input_file& input, std::string_view start);

// Each of these reads a header, and returns the source of what follows. The file must outlive it.
std::unique_ptr<event_source> open_aedat2(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_aedat3(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_atis_bin(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_event_stream(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_evimo2(input_file& folder, const io::open_options& options);
std::unique_ptr<event_source> open_npy(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_text(input_file& file, const io::open_options& options);

// These need other libraries, so in densefold::io_lite they only refuse.
std::unique_ptr<event_source> open_aedat4(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_bag(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_compressed(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_hdf5(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_matlab(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_zip(input_file& file, const io::open_options& options);

// Prophesee's formats are told apart by their header, so it has been read before these are called.
std::unique_ptr<event_source> open_dat(input_file& file, const prophesee_header& header);
std::unique_ptr<event_source> open_evt4(input_file& file, const prophesee_header& header);
std::unique_ptr<event_source> open_raw(input_file& file, const prophesee_header& header,
                                       const io::open_options& options);

/// The time of the first TIME_HIGH among words of EVT4.
std::optional<std::int64_t> first_evt4_time_us(std::string_view words);

}  // namespace densefold::detail
