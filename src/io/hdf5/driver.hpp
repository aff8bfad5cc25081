#pragma once

#include <cstdint>
#include <exception>
#include <optional>

#include "io/hdf5/library.hpp"
#include "io/input_file.hpp"
#include "io/output_file.hpp"

// libhdf5 reaches a file only through this driver. So it uses the descriptor that we opened, takes
// no lock, follows no link to another file, opens a file that was cut short, and tells us where it
// was reading when it failed.
namespace densefold::detail {

struct byte_range {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// What the driver shares with the owner of a file.
struct driver_state {
  const input_file* input = nullptr;
  /// With neither an input nor an output, what is written is dropped.
  output_file* output = nullptr;

  /// Where the file ends according to libhdf5.
  std::uint64_t stated_size = 0;
  std::uint64_t written_size = 0;
  byte_range last_read{};
  bool has_read_past_end = false;
  /// libhdf5 is not told of a failed write, since it could then no longer close the file.
  std::exception_ptr failure{};
  /// A read into this byte only sets `last_read`.
  char nowhere = 0;
};

/// Makes the files that are opened with `access_list` go through `state`. Returns the driver's
/// identifier, which is negative on failure. Both must outlive the files.
hid_t use_own_driver(hid_t access_list, driver_state& state);

}  // namespace densefold::detail
