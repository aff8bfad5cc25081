#include "events/stream/live_input.hpp"

#include "dispatch/dispatcher.hpp"
#include "events/event_input.hpp"
#include "events/filter/filter.hpp"
#include "events/stream/chunk_queue.hpp"

namespace densefold::detail {
namespace {

context context_beside(const context& like, std::string_view backend) {
  return dispatcher::open_context(backend, like.options(), dispatcher::of(like).pool());
}

}  // namespace

live_input::live_input(const context& like, const events::representation& options,
                       const recipe& what, const events::live_options& live)
    : what_(what), host_(context_beside(like, "cpu")) {
  const auto shared = shared_in(options);
  const bool has_own_filters = shared.convention == events::convention::tonic ||
                               shared.convention == events::convention::rvt;
  const events::filter_options common{
      .sensor = what.operation.sensor,
      .convention = has_own_filters ? shared.convention : events::convention::densefold,
      .rules = shared.rules};
  if (live.denoise_us) {
    events::filter_options step = common;
    step.denoise_us = live.denoise_us;
    filters_.emplace_back(step);
  }
  if (live.refractory_us) {
    events::filter_options step = common;
    step.refractory_us = live.refractory_us;
    // What denoising keeps has had its times checked, and may have gaps.
    if (live.denoise_us) step.rules.max_gap_us = events::no_limit;
    filters_.emplace_back(step);
  }
  for (events::chunk_filter& each : filters_) chunk_filter_access::keep_to_one_backend(each);
  if (live.history_us) {
    history_ = std::make_unique<event_history>(context_beside(like, like.name()), options, what,
                                               *live.history_us);
  }
}

void live_input::reset() {
  if (decoder_) decoder_->reset();
  num_raw_bytes_ = num_filtered_ = 0;
  triggers_.clear();
  for (events::chunk_filter& each : filters_) each.reset();
  if (history_) history_->reset();
}

events::view live_input::push(const events::view& events) {
  events::view kept = events;
  if (kept.memory == memory_kind::device) {
    downloaded_ = events::copy_to(host_, kept, memory_kind::host);
    kept = downloaded_;
  }
  if (!filters_.empty() && kept.size > 0) kept = filter(kept);
  if (history_) {
    const event_input checked(what_.call, kept, coordinates::fractional);
    dispatcher::of(host_).guard().acquire(checked.get().parts);
    history_->append(reader_of(checked.get()));
    history_->tick(filtered_to_us());
  }
  return kept;
}

events::view live_input::push(const events::raw_view& packet) {
  if (!decoder_ || format_ != packet.format) decoder_.emplace(format_ = packet.format);
  num_raw_bytes_ += packet.bytes.size;
  if (!history_) return push(decoder_->decode(packet.bytes));
  triggers_.clear();
  const events::view kept = push(decoder_->decode(packet.bytes, triggers_));
  for (events::trigger& each : triggers_) {
    each.t += shift_us() + history_->shift_us();
    history_->tick(each.t);
  }
  return kept;
}

void live_input::tick(std::int64_t now_us) {
  if (history_) history_->advance_to(now_us);
  if (!filters_.empty()) filters_.front().advance_to(now_us);
}

events::view live_input::filter(const events::view& events) {
  events::view kept = events;
  for (events::chunk_filter& each : filters_) kept = each.push(host_, kept);
  num_filtered_ += events.size - kept.size;
  return kept;
}

std::int64_t live_input::filtered_to_us() const {
  if (filters_.empty()) return no_time;
  const intake& seen = chunk_filter_access::seen_by(filters_.front());
  return seen.events.has_times() ? seen.clock.latest_us : no_time;
}

std::int64_t live_input::shift_us() const {
  return filters_.empty() ? 0 : chunk_filter_access::seen_by(filters_.front()).clock.shift_us;
}

void live_input::add_to(events::stream_report& report) const {
  report.num_filtered = num_filtered_;
  if (!filters_.empty()) {
    event_tally own = filters_.front().tally();
    own.odd_polarity = 0;  // The job counts those that reach a window.
    detail::add_to(report.events, own);
  }
  if (!decoder_ || num_raw_bytes_ == 0) return;
  report.raw = decoder_->tally();
  report.camera_time_us = decoder_->camera_time_us();
  if (report.camera_time_us) *report.camera_time_us += shift_us();
  report.partial_bytes = num_raw_bytes_ % word_bytes_of(format_);
}

}  // namespace densefold::detail
