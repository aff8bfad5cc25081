#include "densefold/io/reader.hpp"

#include "base/errors.hpp"
#include "io/read/reader.hpp"

namespace densefold::io {

using namespace densefold::detail;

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

events::view reader::next_events(std::uint64_t wanted) {
  constexpr std::uint64_t most = std::uint64_t{1} << 24;
  return state_->source_for(state::block_kind::events).next_events(nullptr, std::min(wanted, most));
}

events::view reader::next_events(std::vector<events::trigger>& triggers) {
  return state_->source_for(state::block_kind::events).next_events(&triggers, 0);
}

events::raw_view reader::next_raw(std::uint64_t max_bytes) {
  if (!raw_format()) {
    fail<argument_error>(state_->file.name(), " is ", format(),
                         ", which has no raw words; use next_events");
  }
  return state_->source_for(state::block_kind::raw).next_raw(max_bytes);
}

std::uint64_t reader::position_bytes() const { return state_->file.position_bytes(); }

std::optional<std::uint64_t> reader::size_bytes() const { return state_->file.size_bytes(); }

bool reader::can_rewind() const { return size_bytes().has_value(); }

void reader::make_rewindable() {
  if (can_rewind()) return;
  state_->file.copy_to_file();
  state_->stamp = state_->file.stamp();
  rewind();
}

void reader::rewind() {
  state_->file.rewind();
  state_->source = open_by_content(state_->file, state_->options);
  state_->pass = state::block_kind::none;
}

std::uint64_t reader::num_triggers() const { return state_->source->tally().triggers; }

std::vector<std::string> reader::warnings() const { return warnings(state_->source->tally()); }

std::vector<std::string> reader::warnings(const events::raw_tally& decoded) const {
  std::vector<std::string> texts;
  for (message& each : warning_messages(decoded)) texts.push_back(std::move(each.text));
  return texts;
}

std::vector<message> reader::warning_messages(
    const std::optional<events::raw_tally>& decoded) const {
  return state_->source->warnings(decoded ? *decoded : state_->source->tally());
}

}  // namespace densefold::io
