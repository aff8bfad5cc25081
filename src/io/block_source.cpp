#include "io/block_source.hpp"

#include <algorithm>
#include <span>

namespace densefold::detail {

events::view block_source::next_events(std::vector<events::trigger>* triggers) {
  if (!block_) block_ = std::make_unique_for_overwrite<event_block>();
  kept_triggers_ = triggers;
  std::size_t size = 0;
  while (size == 0 && !has_finished_) size = decode(*block_);
  return events::from_columns(std::span(block_->t, size), std::span(block_->x, size),
                              std::span(block_->y, size), std::span(block_->p, size));
}

std::vector<std::string> block_source::warnings(const events::raw_tally& decoded) const {
  std::vector<std::string> all = warnings_;
  warn_of(decoded, all);
  add_running_warnings(all);
  if (file_.has_shrunk()) all.emplace_back(file_shrank);
  return all;
}

std::string_view block_source::peek_records(std::size_t record_bytes, std::size_t most,
                                            std::string_view noun) {
  const std::string_view ahead = file_.peek(record_bytes);
  if (ahead.size() >= record_bytes) {
    return ahead.substr(0, std::min(ahead.size() / record_bytes, most) * record_bytes);
  }
  if (!ahead.empty()) warn(cut_short(ahead.size(), noun));
  file_.consume(ahead.size());
  finish();
  return {};
}

void block_source::pass_trigger(const events::trigger& edge) {
  ++num_triggers_;
  if (kept_triggers_ != nullptr) kept_triggers_->push_back(edge);
}

}  // namespace densefold::detail
