#include "densefold/io/window_reader.hpp"

#include "densefold/error.hpp"
#include "events/stream/stream_driver.hpp"

namespace densefold::io {

using detail::stream_access;

window_reader::window_reader(reader& file, events::stream what, pull_options options)
    : file_(&file), stream_(std::move(what)), options_(std::move(options)) {}

/// Returns false, without calling `use`, at the end of the file.
template <class Use>
bool window_reader::with_next_block(const Use& use) {
  check_for_stop();
  // The CPU wants blocks that stay in its cache. A GPU overlaps copies and kernels within one.
  constexpr std::uint64_t gpu_block_bytes = std::uint64_t{32} << 20;
  const bool is_on_gpu = stream_.report().backend.starts_with("cuda");
  if (!file_->raw_format()) {
    constexpr std::uint64_t event_bytes = 13;
    const std::uint64_t wanted =
        (is_on_gpu ? gpu_block_bytes : reader::default_raw_bytes) / event_bytes;
    // A pipe may be live, and then its windows should not wait.
    const events::view block = file_->next_events(file_->size_bytes() ? wanted : 0);
    if (block.size > 0) use(block);
    return block.size > 0;
  }
  const events::raw_view block = is_on_gpu ? file_->next_raw(gpu_block_bytes) : file_->next_raw();
  if (block.bytes.size > 0) use(block);
  return block.bytes.size > 0;
}

void window_reader::preview_file() {
  try {
    file_->make_rewindable();
    bool wants_more = true;
    while (wants_more &&
           with_next_block([&](const auto& block) { wants_more = stream_.preview(block); })) {
      tell_progress(true);
    }
    stream_.end_preview();
    file_->rewind();
  } catch (...) {
    stream_access::abandon(stream_);
    throw;
  }
}

std::optional<events::window> window_reader::next() {
  try {
    return pull();
  } catch (...) {
    stream_access::abandon(stream_);
    has_ended_ = false;  // So that trying again is an error, and not a short result.
    throw;
  }
}

std::optional<events::window> window_reader::pull() {
  if (stream_.needs_preview()) preview_file();
  for (;;) {
    check_for_stop();
    if (std::optional<events::window> complete = stream_access::next(stream_)) return complete;
    if (has_ended_) return std::nullopt;
    if (has_lent_) tell_progress(false);
    ended_early_ = false;
    has_lent_ = with_next_block([&](const auto& block) {
      ended_early_ =
          options_.ends_at_last_window && stream_.report().num_windows == stream_.total_windows();
      if (!ended_early_) stream_access::lend(stream_, block);
    });
    has_ended_ = !has_lent_ || ended_early_;
    if (has_ended_) stream_access::end_input(stream_);
  }
}

void window_reader::check_for_stop() const {
  if (options_.stop.stop_requested()) throw cancelled_error("cancelled, as the caller asked");
}

void window_reader::tell_progress(bool is_preview) const {
  if (!options_.on_progress) return;
  options_.on_progress(
      {file_->position_bytes(), file_->size_bytes(), stream_.report().num_events, is_preview});
}

std::vector<std::string> window_reader::warnings() const {
  return file_->raw_format() ? file_->warnings(stream_.report().raw) : file_->warnings();
}

window_reader::iterator& window_reader::iterator::operator++() {
  if (const std::optional<events::window> complete = source_->next()) {
    current_ = *complete;
  } else {
    source_ = nullptr;
  }
  return *this;
}

}  // namespace densefold::io
