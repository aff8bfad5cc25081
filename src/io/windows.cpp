#include "densefold/io/windows.hpp"

#include "densefold/error.hpp"

namespace densefold::io {

windows::windows(reader& file, events::stream what, pull_options options)
    : stream(std::move(what)), file_(&file), options_(std::move(options)) {}

/// Returns false, without calling `use`, at the end of the file.
template <class Use>
bool windows::with_next_block(const Use& use) {
  check_for_stop();
  if (!file_->raw_format()) {
    const events::view block = file_->next_events();
    if (block.size > 0) use(block);
    return block.size > 0;
  }
  // The CPU wants blocks that stay in its cache. A GPU overlaps copies and kernels within one.
  constexpr std::uint64_t gpu_block_bytes = std::uint64_t{32} << 20;
  const bool is_on_gpu = report().backend.starts_with("cuda");
  const events::raw_view block = is_on_gpu ? file_->next_raw(gpu_block_bytes) : file_->next_raw();
  if (block.bytes.size > 0) use(block);
  return block.bytes.size > 0;
}

void windows::preview() {
  try {
    file_->make_rewindable();
    bool wants_more = true;
    while (wants_more &&
           with_next_block([&](const auto& block) { wants_more = stream::preview(block); })) {
      tell_progress(true);
    }
    end_preview();
    file_->rewind();
  } catch (...) {
    abandon();
    throw;
  }
}

std::optional<events::window> windows::next() {
  try {
    return pull();
  } catch (...) {
    abandon();
    has_ended_ = false;  // So that trying again is an error, and not a short result.
    throw;
  }
}

std::optional<events::window> windows::pull() {
  if (needs_preview()) preview();
  for (;;) {
    check_for_stop();
    if (std::optional<events::window> complete = stream::next()) return complete;
    if (has_ended_) return std::nullopt;
    if (has_lent_) tell_progress(false);
    ended_early_ = false;
    has_lent_ = with_next_block([&](const auto& block) {
      ended_early_ = options_.ends_at_last_window && report().num_windows == total_windows();
      if (!ended_early_) lend(block);
    });
    has_ended_ = !has_lent_ || ended_early_;
    if (has_ended_) end_input();
  }
}

void windows::check_for_stop() const {
  if (options_.stop.stop_requested()) throw cancelled_error("cancelled, as the caller asked");
}

void windows::tell_progress(bool is_preview) const {
  if (!options_.on_progress) return;
  options_.on_progress(
      {file_->position_bytes(), file_->size_bytes(), report().num_events, is_preview});
}

std::vector<std::string> windows::warnings() const {
  return file_->raw_format() ? file_->warnings(report().raw) : file_->warnings();
}

windows::iterator& windows::iterator::operator++() {
  if (const std::optional<events::window> complete = source_->next()) {
    current_ = *complete;
  } else {
    source_ = nullptr;
  }
  return *this;
}

}  // namespace densefold::io
