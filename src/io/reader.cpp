#include "densefold/io/reader.hpp"

#include <array>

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

std::unique_ptr<event_source> open_by_content(input_file& file) {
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
  return open_raw(file, header);
}

}  // namespace

struct reader::state {
  enum class block_kind : std::uint8_t { none, events, raw };

  explicit state(const std::filesystem::path& path) : file(path), source(open_by_content(file)) {}

  /// Words that are given raw pass the decoder by, which would then give wrong events.
  void keep_to(block_kind kind) {
    if (pass != block_kind::none && pass != kind) {
      fail<argument_error>(file.name(),
                           ": one pass takes either next_events or next_raw, not both");
    }
    pass = kind;
    file.forget_start();
  }

  input_file file;
  std::unique_ptr<event_source> source;
  block_kind pass = block_kind::none;
};

reader::reader(const std::filesystem::path& path) : state_(std::make_unique<state>(path)) {}
reader::reader(reader&&) noexcept = default;
reader& reader::operator=(reader&&) noexcept = default;
reader::~reader() = default;

std::optional<events::sensor_size> reader::sensor() const { return state_->source->sensor(); }

std::string_view reader::format() const { return state_->source->format(); }

std::optional<events::raw_format> reader::raw_format() const {
  return state_->source->raw_format();
}

events::view reader::next_events() {
  state_->keep_to(state::block_kind::events);
  return state_->source->next_events();
}

events::raw_view reader::next_raw(std::uint64_t max_bytes) {
  if (!raw_format()) {
    fail<argument_error>(state_->file.name(), " is ", format(),
                         ", which has no raw words; use next_events");
  }
  state_->keep_to(state::block_kind::raw);
  return state_->source->next_raw(max_bytes);
}

std::uint64_t reader::position_bytes() const { return state_->file.position_bytes(); }

std::optional<std::uint64_t> reader::size_bytes() const { return state_->file.size_bytes(); }

bool reader::can_rewind() const { return size_bytes().has_value(); }

void reader::make_rewindable() {
  if (can_rewind()) return;
  state_->file.copy_to_file();
  rewind();
}

void reader::rewind() {
  state_->file.rewind();
  state_->source = open_by_content(state_->file);
  state_->pass = state::block_kind::none;
}

std::uint64_t reader::triggers() const { return state_->source->tally().triggers; }

std::vector<std::string> reader::warnings() const { return warnings(state_->source->tally()); }

std::vector<std::string> reader::warnings(const events::raw_tally& decoded) const {
  return state_->source->warnings(decoded);
}

}  // namespace densefold::io
