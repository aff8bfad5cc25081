#include "cli/flags/output.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include "base/errors.hpp"
#include "base/file_descriptor.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "cli/flags/values.hpp"
#include "io/read/folders.hpp"

namespace densefold::cli {
namespace {

namespace fs = std::filesystem;
using detail::fail;

constexpr auto format_extensions = std::to_array<std::string_view>(
    {".npy",    ".npz",    ".csv",    ".tsv", ".txt",     ".json", ".h5",  ".hdf5", ".hdf",
     ".mat",    ".pt",     ".pth",    ".pkl", ".parquet", ".xlsx", ".raw", ".dat",  ".aedat",
     ".aedat2", ".aedat3", ".aedat4", ".es",  ".bin",     ".bs2",  ".bag", ".mcap", ".db3",
     ".png",    ".jpg",    ".jpeg",   ".bmp", ".tif",     ".tiff", ".svg", ".pdf",  ".gif",
     ".mp4",    ".avi",    ".mkv",    ".mov", ".webm",    ".zip",  ".gz",  ".zst"});

std::vector<fs::path> guarded_inputs;

/// Unlike `fs::equivalent`, this also compares pipes and devices.
bool is_same_file(const fs::path& a, const fs::path& b) {
  struct stat first{};
  struct stat second{};
  return ::stat(a.c_str(), &first) == 0 && ::stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

fs::path parse_output(std::string_view text, std::initializer_list<std::string_view> extensions) {
  if (text == "-") return "/dev/stdout";
  const auto is_another_format = [&](std::string_view each) {
    return std::ranges::count(extensions, each) == 0 && detail::lower_case(text).ends_with(each);
  };
  if (text.empty() || std::ranges::any_of(format_extensions, is_another_format)) {
    const std::string kinds = detail::joined(extensions, " or ");
    reject(text, detail::concat("the name of a ", kinds, " file, which is what it writes"));
  }
  return text;
}

fs::path guarded_input(std::string_view path) { return guarded_inputs.emplace_back(path); }

void check_output(std::string_view flag_name, const fs::path& output, const fs::path& input,
                  bool is_text) {
  const auto is_output = [&](const fs::path& path) { return collide(output, path); };
  if (is_output(input) || std::ranges::any_of(guarded_inputs, is_output) ||
      std::ranges::any_of(detail::parts_of_recording(input), is_output)) {
    fail<argument_error>(flag_name, " ", output.string(), " is the input; choose another name");
  }
  std::error_code absent;
  if (fs::is_directory(output, absent)) {
    fail<argument_error>(flag_name, " ", output.string(), " is a folder; name a file inside it");
  }
  if (is_standard_output(output)) {
    if (is_text || ::isatty(STDOUT_FILENO) == 0) return;
    fail<argument_error>(flag_name, " would write binary data to the terminal; redirect it");
  }
  const fs::path changed = fs::exists(output, absent) ? output : folder_of(output) / ".";
  if (::access(changed.c_str(), W_OK) != 0) {
    fail<io_error>("cannot write ", output.string(), ": ", detail::system_message(errno));
  }
}

bool collide(const fs::path& a, const fs::path& b) {
  if (is_same_file(a, "/dev/null")) return false;
  return is_same_file(a, b) ||
         (a.filename() == b.filename() && is_same_file(folder_of(a), folder_of(b)));
}

bool is_standard_output(const fs::path& path) { return collide(path, "/dev/stdout"); }

}  // namespace densefold::cli
