#include "densefold/io/read.hpp"

#include <array>
#include <new>

#include "core/fail.hpp"
#include "io/raw.hpp"

namespace densefold::io {
namespace {

using namespace densefold::detail;

struct signature {
  std::string_view start;
  std::string_view what;
};

/// Files that are not read, but that an error can name.
constexpr std::array<signature, 10> other_formats{{
    {"#!AER-DAT", "an AEDAT file"},
    {"Event Stream", "an Event Stream file"},
    {"\x89HDF\r\n\x1A\n", "an HDF5 file"},
    {"\x93NUMPY", "a NumPy .npy file"},
    {"PK\x03\x04", "a ZIP or NumPy .npz archive"},
    {"%geometry:", "a CSV file"},
    {"#ROSBAG", "a ROS bag"},
    {"\x1F\x8B", "compressed with gzip"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd"},
    {"version https://git-lfs", "a Git LFS pointer, not the recording itself"},
}};

[[noreturn]] void refuse(const input_file& file, std::string_view what) {
  fail<data_error>(file.name(), " is ", what, "; densefold reads Prophesee RAW (EVT2 and EVT3)");
}

recording read_by_content(input_file& file) {
  const std::string_view start = file.peek();
  if (start.empty()) fail<data_error>(file.name(), " is empty");
  for (const signature& format : other_formats) {
    if (start.starts_with(format.start)) refuse(file, format.what);
  }

  const prophesee_header header(file);
  if (header.empty()) refuse(file, "in an unknown format, with no \"% \" header lines");
  const bool has_raw_key = header.has("format") || header.has("evt") || header.has("system_id");
  if (header["data"].starts_with("file containing") || (header.has("version") && !has_raw_key)) {
    refuse(file, "a Prophesee DAT file");
  }
  if (header.is_cut() && !has_raw_key) {
    fail<data_error>(file.name(), " was cut short inside its header");
  }
  return read_raw(file, header);
}

}  // namespace

recording read(const std::filesystem::path& path) {
  input_file file(path);
  try {
    return read_by_content(file);
  } catch (const std::bad_alloc&) {
    fail<limit_error>(file.name(), ": its events, at 13 bytes each, do not fit in memory");
  }
}

}  // namespace densefold::io
