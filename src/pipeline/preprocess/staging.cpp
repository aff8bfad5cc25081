#include "pipeline/preprocess/staging.hpp"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "base/errors.hpp"
#include "base/streamed.hpp"
#include "io/write/output_file.hpp"
#include "pipeline/preprocess/layout.hpp"

namespace densefold::preprocess {
namespace {

namespace fs = std::filesystem;
using detail::concat;
using detail::fail;

constexpr std::string_view lock_name = "lock";

bool is_file_at(int descriptor, const fs::path& path) {
  struct stat open{}, named{};
  return ::fstat(descriptor, &open) == 0 && ::stat(path.c_str(), &named) == 0 &&
         open.st_ino == named.st_ino;
}

/// Names this boot and PID namespace. Processes that get the same name can compare process ids.
std::string name_of_this_machine() {
  std::error_code absent;
  const std::string facts =
      detail::streamed(std::ifstream("/proc/sys/kernel/random/boot_id").rdbuf()) +
      fs::read_symlink("/proc/self/ns/pid", absent).native();
  return concat("new-", libdeflate_crc32(0, facts.data(), facts.size()), "-");
}

bool is_running(std::string_view process_id) {
  const std::string status =
      detail::streamed(std::ifstream(concat("/proc/", process_id, "/stat")).rdbuf());
  const std::size_t name_end = status.rfind(") ");
  return name_end != status.npos && status[name_end + 2] != 'Z';
}

/// A staging folder's name is its maker's machine and process id, a dash, and a random number.
bool is_abandoned(const fs::path& folder, const std::string& this_machine) {
  const std::string name = folder.filename();
  if (name.starts_with(this_machine)) {
    const std::string rest = name.substr(this_machine.size());
    return !is_running(rest.substr(0, rest.find('-')));
  }
  std::error_code gone;
  return fs::last_write_time(folder, gone) <
         fs::file_time_type::clock::now() - std::chrono::days(1);
}

}  // namespace

// If two tasks' names have the same checksum, they share a lock and only wait for each other.
staging::staging(const task& part)
    : target_(part.output_root / part.name),
      shared_(part.output_root /
              concat(".densefold-", libdeflate_crc32(0, part.name.data(), part.name.size()))) {}

staging::~staging() {
  if (lock_ < 0) return;
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
  for (const fs::path& old : replaced_) fs::remove_all(old, ignored);
  fs::remove(shared_ / lock_name, ignored);
  ::close(lock_);
  fs::remove(shared_, ignored);
}

bool staging::try_lock() {
  constexpr mode_t folder_mode = 0777, file_mode = 0666;
  fs::create_directories(shared_.parent_path());
  const fs::path path = shared_ / lock_name;
  const bool has_folder = ::mkdir(shared_.c_str(), folder_mode) == 0 || errno == EEXIST;
  const int file = has_folder ? ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, file_mode) : -1;
  if (const int code = errno; file < 0) {
    if (has_folder && code == ENOENT) return false;  // Its last holder has just removed it.
    ::rmdir(shared_.c_str());
    fail<io_error>("cannot write in ", shared_.parent_path().string(), ": ",
                   std::generic_category().message(code));
  }
  // Some network file systems have no locks. There, two jobs at worst do the same work.
  if ((::flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !is_file_at(file, path)) {
    ::close(file);
    return false;
  }
  lock_ = file;
  const std::string machine = name_of_this_machine();
  std::error_code gone;
  for (const fs::directory_entry& left : fs::directory_iterator(shared_, gone)) {
    if (left.path() != path && is_abandoned(left, machine)) fs::remove_all(left, gone);
  }
  folder_ = shared_ / concat(machine, ::getpid(), "-", std::random_device()());
  return true;
}

void staging::clear_leftovers() noexcept try {
  if (is_there()) try_lock();
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next job will try again
}

void staging::publish(std::span<const fs::path> parts) {
  if (!fs::exists(target_)) {
    fs::create_directories(target_.parent_path());
    return fs::rename(folder_, target_);
  }
  for (const fs::path& part : parts) {
    const fs::path place = part.empty() ? target_ : target_ / part;
    fs::create_directories(place.parent_path());
    if (fs::exists(place)) {
      require_only_own_files(place);
      fs::rename(place,
                 replaced_.emplace_back(concat(folder_.native(), "-old-", replaced_.size())));
    }
    fs::rename(folder_ / part, place);
  }
}

message staging::in_final_names(const message& said) const {
  const std::string staged = folder_;
  const std::size_t at = said.text.find(staged);
  return at == std::string::npos
             ? said
             : std::string(said.text).replace(at, staged.size(), target_.native());
}

void write_files(const fs::path& folder, const small_files& files) {
  if (!files.empty()) fs::create_directories(folder);
  for (const auto& [name, content] : files) {
    detail::output_file file(folder / name);
    file.write(content);
    file.commit();
  }
}

void require_only_own_files(const fs::path& folder) {
  if (!fs::is_directory(folder)) fail<io_error>(folder.string(), " is a file, and is in the way");
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (entry.is_regular_file() && std::ranges::count(layout::own_files, name) > 0) continue;
    fail<io_error>(folder.string(), " is in the way, and is never overwritten, since it holds ",
                   name);
  }
}

}  // namespace densefold::preprocess
