#include "io/read/block_source.hpp"

#include <algorithm>
#include <span>

namespace densefold::detail {

event_block event_storage::reserve(std::size_t capacity) {
  if (capacity <= capacity_) return columns_;
  // Each column is padded by a cache line, so that they do not all map to the same cache sets.
  constexpr std::size_t line_bytes = 64;
  constexpr std::size_t event_bytes = 13;
  const std::size_t stride = (capacity / line_bytes + 1) * line_bytes;
  bytes_ = std::make_unique_for_overwrite<std::byte[]>(stride * event_bytes + line_bytes);
  const std::size_t to_line = -reinterpret_cast<std::uintptr_t>(bytes_.get()) % line_bytes;
  auto* t = reinterpret_cast<std::int64_t*>(bytes_.get() + to_line);
  auto* x = reinterpret_cast<std::uint16_t*>(t + stride);
  columns_ = {t, x, x + stride, reinterpret_cast<std::int8_t*>(x + 2 * stride)};
  capacity_ = capacity;
  return columns_;
}

events::view block_source::next_events(std::vector<events::trigger>* triggers, std::size_t wanted) {
  const event_block out = storage_.reserve(wanted + event_block::capacity);
  kept_triggers_ = triggers;
  std::size_t size = 0;
  while ((size == 0 || size < wanted) && !has_finished_) size += decode(out.from(size));
  return events::from_columns(std::span(out.t, size), std::span(out.x, size),
                              std::span(out.y, size), std::span(out.p, size));
}

std::vector<message> block_source::warnings(const events::raw_tally& decoded) const {
  std::vector<message> all = warnings_;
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
