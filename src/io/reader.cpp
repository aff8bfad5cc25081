#include "densefold/io/reader.hpp"

#include "core/fail.hpp"
#include "io/formats.hpp"

namespace densefold::io {

using namespace densefold::detail;

struct reader::state {
  enum class block_kind : std::uint8_t { none, events, raw };

  state(const std::filesystem::path& path, open_options chosen)
      : file(path), options(std::move(chosen)), source(open_by_content(file, options)) {}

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
  open_options options;
  std::unique_ptr<event_source> source;
  block_kind pass = block_kind::none;
};

reader::reader(const std::filesystem::path& path, const open_options& options)
    : state_(std::make_unique<state>(path, options)) {}
reader::reader(reader&&) noexcept = default;
reader& reader::operator=(reader&&) noexcept = default;
reader::~reader() = default;

std::optional<events::sensor_size> reader::sensor() const {
  const std::optional<events::sensor_size> own = state_->source->sensor();
  return own ? own : state_->options.sensor;
}

std::string_view reader::format() const { return state_->source->format(); }

std::optional<events::raw_format> reader::raw_format() const {
  return state_->source->raw_format();
}

events::view reader::next_events() {
  state_->keep_to(state::block_kind::events);
  return state_->source->next_events(nullptr, 0);
}

events::view reader::next_events(std::vector<events::trigger>& triggers) {
  state_->keep_to(state::block_kind::events);
  return state_->source->next_events(&triggers, 0);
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
  state_->source = open_by_content(state_->file, state_->options);
  state_->pass = state::block_kind::none;
}

std::uint64_t reader::triggers() const { return state_->source->tally().triggers; }

std::vector<std::string> reader::warnings() const { return warnings(state_->source->tally()); }

std::vector<std::string> reader::warnings(const events::raw_tally& decoded) const {
  return state_->source->warnings(decoded);
}

}  // namespace densefold::io
