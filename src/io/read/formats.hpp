#pragma once

#include <memory>

#include "densefold/io/reader.hpp"
#include "io/read/event_source.hpp"
#include "io/read/input_file.hpp"
#include "io/read/prophesee/header.hpp"

// Each of these reads a header, and returns the source of what follows. The file must outlive it.
namespace densefold::detail {

struct file_format {
  std::string_view signature;
  std::string_view what;
  /// Null for a format that is only named in an error.
  std::unique_ptr<event_source> (*open)(input_file&, const io::open_options&) = nullptr;
  /// For the list of supported formats in an error. Empty to leave it out.
  std::string_view name{};
  /// A further test, if the signature is not enough.
  bool (*is_recognised)(const input_file&, std::string_view start) = nullptr;
  /// Whether it takes the options `columns` and `time_unit`.
  bool is_table = false;
  /// Whether it takes the option `stream`.
  bool has_streams = false;
};

/// The format of a file whose position is 0. If it is unknown, the result has no `open`.
const file_format& format_of(input_file& file);

/// Detects the format of a file whose position is 0, and opens it.
std::unique_ptr<event_source> open_by_content(input_file& file, const io::open_options& options);

std::unique_ptr<event_source> open_aedat2(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_aedat3(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_aedat4(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_atis_bin(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_event_stream(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_hdf5(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_npy(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_npz(input_file& file, const io::open_options& options);
std::unique_ptr<event_source> open_text(input_file& file, const io::open_options& options);

// Prophesee's formats are told apart by their header, so it has been read before these are called.
std::unique_ptr<event_source> open_dat(input_file& file, const prophesee_header& header);
std::unique_ptr<event_source> open_raw(input_file& file, const prophesee_header& header,
                                       const io::open_options& options);

}  // namespace densefold::detail
