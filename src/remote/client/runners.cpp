#include "remote/client/runners.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <ranges>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "dispatch/backends.hpp"
#include "remote/protocol/frame.hpp"

namespace densefold::detail {
namespace remote {
namespace {

/// The lowest later version that differs from `version` in the number at `index`.
runner_version next_at(runner_version version, std::size_t index) {
  ++version[index];
  std::fill(version.begin() + index + 1, version.end(), 0);
  return version;
}

}  // namespace

std::optional<runner_version> parse_version(std::string_view text) {
  runner_version version{};
  const char* at = text.data();
  const char* const end = at + text.size();
  for (std::uint64_t& number : version) {
    std::uint32_t value = 0;
    const auto [stop, failure] = std::from_chars(at, end, value);
    if (failure != std::errc{}) break;
    number = value;
    if (stop == end) return version;
    if (*stop != '.') break;
    at = stop + 1;
  }
  return std::nullopt;
}

version_range::version_range(std::string_view text) {
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    if (!narrow(trimmed(text.substr(begin, end - begin)))) {
      fail<argument_error>("\"", text, "\" is no range of versions; expected one such as 1.2, ",
                           "^1.2, ~1.2.3 or >=1,<3");
    }
    begin = end + 1;
  }
}

bool version_range::narrow(std::string_view condition) {
  if (condition == "*") return true;
  const std::string_view sign = condition.substr(0, condition.find_first_not_of("<>=^~"));
  std::string_view numbers = trimmed(condition.substr(sign.size()));
  while (numbers.ends_with(".*")) numbers.remove_suffix(2);
  const std::optional<runner_version> version = parse_version(numbers);
  if (!version) return false;

  // "1.2" stands for all from 1.2.0 up to 1.3.0.
  const std::size_t last = std::ranges::count(numbers, '.');
  const runner_version first = *version;
  const runner_version after = next_at(first, last);
  const auto keep = [this](const runner_version& low, const runner_version& high) {
    low_ = std::max(low_, low);
    high_ = std::min(high_, high);
    return true;
  };
  if (sign.empty() || sign == "=" || sign == "==") return keep(first, after);
  if (sign == ">=") return keep(first, high_);
  if (sign == ">") return keep(after, high_);
  if (sign == "<") return keep(low_, first);
  if (sign == "<=") return keep(low_, after);
  if (sign == "~") return keep(first, next_at(first, std::min<std::size_t>(last, 1)));
  std::size_t leading = 0;
  while (leading < last && first[leading] == 0) ++leading;
  return sign == "^" && keep(first, next_at(first, leading));
}

namespace {

namespace fs = std::filesystem;

constexpr int max_folder_depth = 2;  // FOLDER/NAME/VERSION/runner.toml
constexpr std::uintmax_t max_manifest_bytes = 16 << 10;

fs::path path_in_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<fs::path> runner_folders() {
  std::vector<fs::path> folders;
  const std::string listed = path_in_variable("DENSEFOLD_RUNNER_DIR");
  for (const auto each : std::views::split(listed, ':')) {
    if (!each.empty()) folders.emplace_back(each.begin(), each.end());
  }
  if (!folders.empty()) return folders;
  fs::path data = path_in_variable("XDG_DATA_HOME");
  if (!data.is_absolute()) data = path_in_variable("HOME") / ".local/share";
  if (data.is_absolute()) folders.push_back(data / "densefold/runners");
  return folders;
}

std::string this_platform() {
  utsname system{};
  uname(&system);
  return concat("linux-", system.machine);
}

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

template <class T>
const T& required_key(const std::optional<T>& value, std::string_view key) {
  if (value) return *value;
  fail<data_error>(key, " is missing, or is not ", std::is_class_v<T> ? "a string" : "an integer");
}

/// Throws `data_error` for a manifest that cannot be used, once it has filled in what it could.
void fill_from_manifest(runner& found) {
  std::error_code failure;
  if (fs::file_size(found.source, failure) > max_manifest_bytes) {
    fail<data_error>(failure ? failure.message() : "it is larger than the limit of 16 KiB");
  }
  const manifest keys = read_manifest(found.source);
  const std::string& name = required_key(keys.name, "name");
  const auto is_plain = [](unsigned char c) { return c > ' ' && c != '@' && c != 0x7F; };
  if (name.empty() || !std::ranges::all_of(name, is_plain)) {
    fail<data_error>("the name is empty, or has a space or an @");
  }
  found.name = name;
  found.backend = keys.backend.value_or(name);

  const std::optional<runner_version> number = parse_version(required_key(keys.version, "version"));
  if (!number) fail<data_error>("the version is not like 1.2.3");
  found.version = *number;
  if (const auto given = required_key(keys.interface_version, "interface_version");
      given != protocol_version) {
    fail<data_error>("its interface_version is ", given, ", and ours is ", protocol_version);
  }
  if (const auto& given = required_key(keys.platform, "platform");
      given != "any" && given != this_platform()) {
    fail<data_error>("its platform is ", given, ", and this is ", this_platform());
  }
  found.program = found.source.parent_path() / required_key(keys.path, "path");
  if (!is_program(found.program)) fail<data_error>(found.program.native(), " is not a program");
}

void add_runners_in(const fs::path& folder, int depth, std::vector<runner>& all) {
  std::error_code failure;
  if (runner found{.name = folder.filename(), .source = folder / "runner.toml"};
      fs::exists(found.source, failure)) {
    try {
      fill_from_manifest(found);
    } catch (const data_error& wrong) {
      found.rejection = wrong.what();
    }
    all.push_back(std::move(found));
  }
  if (depth == max_folder_depth) return;
  std::vector<fs::path> inside;
  for (fs::directory_iterator each(folder, failure); each != end(each); each.increment(failure)) {
    if (each->is_directory(failure)) inside.push_back(each->path());
  }
  std::ranges::sort(inside);
  for (const fs::path& each : inside) add_runners_in(each, depth + 1, all);
}

/// The program or the shared library that this code is in.
fs::path own_file() {
  Dl_info ignored{};
  void* module = nullptr;
  dladdr1(&max_folder_depth, &ignored, &module, RTLD_DL_LINKMAP);
  const char* name = module != nullptr ? static_cast<link_map*>(module)->l_name : "";
  std::error_code failure;
  return *name != '\0' ? name : fs::read_symlink("/proc/self/exe", failure);
}

/// The densefold command that was installed with this code, if any.
std::optional<fs::path> own_command() {
  const fs::path folder = own_file().parent_path();
  if (!folder.is_absolute()) return std::nullopt;
  for (const char* relative : {"densefold", "bin/densefold", "../bin/densefold"}) {
    fs::path program = folder / relative;
    // In a folder such as /tmp, anybody could have put one there.
    struct stat info{};
    struct stat own{};
    if (is_program(program) && stat(program.c_str(), &info) == 0 &&
        stat(own_file().c_str(), &own) == 0 && info.st_uid == own.st_uid) {
      return program;
    }
  }
  return std::nullopt;
}

std::vector<runner> find_runners() {
  std::vector<runner> all;
  for (const fs::path& folder : runner_folders()) {
    if (folder.is_absolute()) {
      add_runners_in(folder, 0, all);
    } else {
      all.push_back({.source = folder,
                     .rejection = "DENSEFOLD_RUNNER_DIR must be absolute, since the working "
                                  "directory is never searched"});
    }
  }
  const std::optional<fs::path> command = own_command();
  for (const char* name : {"cpu", "cuda", "noop"}) {
    if (!command || std::ranges::find(all, name, &runner::name) != all.end()) continue;
    all.push_back({name, parse_version(version()).value_or(runner_version{}), *command, name});
  }
  return all;
}

std::string label_of(const runner& each) {
  const auto [major, minor, patch] = each.version;
  const std::string name = concat(runner_prefix, each.name);
  return each.version == runner_version{} ? name : concat(name, '@', major, '.', minor, '.', patch);
}

std::string rejection_of(const runner& each) {
  return concat(each.source.native(), ": ", each.rejection);
}

}  // namespace

runner choose_runner(std::string_view wanted) {
  const std::string_view name = wanted.substr(0, wanted.find('@'));
  if (name.empty()) fail<argument_error>("the runner has no name; expected runner:NAME[@VERSIONS]");
  const version_range range(name.size() < wanted.size() ? wanted.substr(name.size() + 1) : "*");

  const std::vector<runner> all = find_runners();
  const runner* best = nullptr;
  std::string reasons;
  for (const runner& each : all) {
    if (!each.rejection.empty()) {
      reasons += concat("\n  ", rejection_of(each));
    } else if (each.name != name || !range.contains(each.version)) {
      reasons += concat("\n  ", label_of(each), " does not match");
    } else if (best == nullptr || each.version > best->version) {
      best = &each;
    }
  }
  if (best != nullptr) return *best;
  std::string folders;
  for (const fs::path& each : runner_folders()) folders += concat(' ', each.native());
  fail<backend_error>("there is no ", runner_prefix, wanted, ". Searched for runner.toml in:",
                      folders.empty() ? " no folder; set DENSEFOLD_RUNNER_DIR" : folders, reasons);
}

}  // namespace remote

std::vector<backend_info> list_runners(const backend_info& cuda) {
  std::vector<backend_info> listed;
  for (const remote::runner& each : remote::find_runners()) {
    backend_info& info = listed.emplace_back(remote::label_of(each), true, each.program.native(),
                                             backend_name(each.backend).kind != backend_kind::noop);
    if (!each.rejection.empty()) {
      info = {info.name, false, remote::rejection_of(each)};
    } else if (each.source.empty() && each.name == cuda.name && !cuda.available) {
      info = {info.name, false, cuda.detail};
    }
  }
  return listed;
}

}  // namespace densefold::detail
