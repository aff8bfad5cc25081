#include "events/stream/buffered_stream.hpp"

#include <algorithm>

#include "events/plan/call.hpp"
#include "events/plan/checks.hpp"

namespace densefold::detail {
namespace {

/// Small enough that a long chunk does not swell the buffer, and that decoded words stay cached.
constexpr std::uint64_t buffered_block_events = 1 << 16;
constexpr std::size_t buffered_block_bytes = 1 << 16;

}  // namespace

buffered_stream::buffered_stream(const context& like, const recipe& what)
    : stream_driver(like, what,
                    what.windows ? what.window_shape() : what.window_shape().without_first()),
      plan_(what_.windows, {}) {
  check_window_count(what_.call, std::max<std::uint64_t>(plan_.size(), what_.slicing.number),
                     options_.max_windows);
  if (!what_.outer_slicing().is_listed()) return;
  earliest_from_.resize(plan_.size());
  for (std::uint64_t k = plan_.size(), earliest = k - 1; k-- > 0;) {
    if (plan_.order_of(k) < plan_.order_of(earliest)) earliest = k;
    earliest_from_[k] = earliest;
  }
}

void buffered_stream::restart() {
  previewed_size_.reset();
  held_.begin(what_.call, what_.operation);
  plan_ = {what_.windows, {}};
  decoder_.reset();
  lent_events_ = {};
  lent_words_ = {};
  is_lent_managed_ = false;
  coverage_.reset();
  saturated_ = outside_slices_ = num_made_ = num_delivered_ = 0;
}

void buffered_stream::begin_pass(phase, memory_kind input_memory) {
  const std::optional<std::uint64_t> size = previewed_size_;
  restart();
  previewed_size_ = size;
  tensor_ = {nullptr, what_.window_shape(), output_type()};
  const buffer output = reserve_output(tensor_.size_bytes(), input_memory);
  tensor_.data = output.data;
  tensor_.memory = output.memory;
}

std::optional<std::uint64_t> buffered_stream::total_windows() const {
  if (!what_.windows) return what_.window_shape()[0];
  const slicing& rule = *what_.windows;
  const bool is_fixed = rule.is_listed() || (rule.start_us && rule.end_us);
  return is_fixed || phase_ == phase::flushed ? std::max(plan_.size(), num_made_) : previewed_size_;
}

void buffered_stream::move_clock(std::int64_t now_us) {
  held_.tick(now_us);
  update_plan();
}

void buffered_stream::settle_plan(const stream_summary& whole) {
  previewed_size_ = window_plan(what_.windows, whole).size();
  check_window_count(what_.call, *previewed_size_, options_.max_windows);
}

void buffered_stream::end_plan(const stream_summary& whole) { plan_ = {what_.windows, whole}; }

void buffered_stream::update_plan() {
  plan_ = {what_.windows, held_.summary()};
  // A camera may run for ever, so the limit is on the windows that one step in time makes.
  check_window_count(what_.call, plan_.size() - std::min(plan_.size(), num_made_),
                     options_.max_windows);
}

std::optional<events::window> buffered_stream::next_window() {
  if (phase_ == phase::previewing) {
    while (take_block()) held_.discard_before(held_.end_index());
    return std::nullopt;
  }
  const bool has_windows = what_.windows.has_value();
  while (num_delivered_ == num_made_ * (has_windows ? 1 : tensor_.shape[0])) {
    if (phase_ == phase::flushed ? num_made_ < plan_.size() : plan_.is_complete(num_made_)) {
      make_tensor();
      continue;
    }
    discard_unneeded();
    check_buffer(what_.call, held_.end_index() - held_.first_index(), options_.max_buffered_events);
    if (!take_block()) return std::nullopt;
    update_plan();
  }
  const std::uint64_t k = num_delivered_++;
  if (has_windows) return events::window{k, place_.keys, place_.end - place_.first, tensor_};
  const interval range = backend_->report().windows[k];
  const std::uint64_t num_events = held_.count_before(range.end) - held_.count_before(range.begin);
  return events::window{k, range, num_events, item_of(tensor_, k)};
}

bool buffered_stream::take_block() {
  // Since the last block, the callback may have launched a kernel.
  if (is_lent_managed_) backend_->guard().wait_for(pending_work::managed_access);
  while (lent_events_.count == 0) {
    if (!load_block()) return false;
  }
  const std::uint64_t size = std::min(lent_events_.count, buffered_block_events);
  held_.append(lent_events_.subrange(0, size), backend_->report().costs);
  lent_events_ = lent_events_.subrange(size, lent_events_.count);
  check_against_preview(held_.end_index());
  return true;
}

bool buffered_stream::load_block() {
  if (lent_words_.empty()) {
    const input* chunk = chunks_.next();
    is_lent_managed_ =
        chunk != nullptr && backend_->guard().check(chunk->parts) == pending_work::managed_access;
    if (chunk == nullptr) return false;
    if (!is_raw(chunk->encoding)) {
      lent_events_ = held_.on_host(*backend_, *chunk);
      return true;
    }
    raw_format_ =
        chunk->encoding == encoding::evt2 ? events::raw_format::evt2 : events::raw_format::evt3;
    lent_words_ = chunk->parts[0].as<const std::byte>();
  }
  if (!decoder_) decoder_.emplace(raw_format_);
  const std::size_t size = std::min(lent_words_.size(), buffered_block_bytes);
  const events::view decoded = decoder_->decode({lent_words_.data(), size});
  lent_words_ = lent_words_.subspan(size);
  lent_events_ = reader_of(event_input(what_.call, decoded).get());
  return true;
}

window_place buffered_stream::place_of(std::uint64_t k) const {
  return plan_.place(k, [&](std::int64_t time_us) { return held_.count_before(time_us); });
}

void buffered_stream::discard_unneeded() {
  const bool may_have_more = what_.windows && !what_.windows->is_listed() &&
                             !what_.windows->end_us && phase_ != phase::flushed;
  std::uint64_t first = held_.end_index();
  if (num_made_ < plan_.size() || may_have_more) {
    first = place_of(earliest_from_.empty() ? num_made_ : earliest_from_[num_made_]).first;
  }
  held_.discard_before(first);
  coverage_.settle(first);
}

void buffered_stream::make_tensor() {
  place_ = place_of(num_made_++);
  backend_->report().costs.scratch_bytes = 0;  // Each window reuses the same scratch.
  run_window(*backend_, what_, place_, held_.view(place_.first, place_.end), tensor_);
  saturated_ += backend_->report().events.saturated;
  coverage_.add(place_.first, place_.end);
  if (!what_.windows) outside_slices_ = backend_->report().events.outside_windows;
}

events::stream_report buffered_stream::progress() const {
  events::stream_report result{.events = held_.tally(),
                               .num_events = held_.end_index(),
                               .num_windows = num_delivered_,
                               .times = held_.summary().times};
  result.events.outside_windows = coverage_.num_uncovered() + outside_slices_;
  result.events.saturated = saturated_;
  if (!decoder_) return result;
  result.raw = decoder_->tally();
  result.camera_time_us = decoder_->camera_time_us();
  if (result.camera_time_us) *result.camera_time_us += held_.shift_us();
  return result;
}

}  // namespace densefold::detail
