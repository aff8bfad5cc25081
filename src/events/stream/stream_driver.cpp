#include "events/stream/stream_driver.hpp"
#include "base/errors.hpp"
#include "densefold/events/stream.hpp"
#include "dispatch/operations/event_math.hpp"
#include "events/stream/buffered_stream.hpp"
#include "events/stream/stepped_stream.hpp"

namespace densefold::detail {

events::stream stream_driver::open(const context& like, const recipe& what) {
  if (!like.capabilities().computes) {
    fail<argument_error>(during(what.call), "the noop backend cannot stream");
  }
  std::unique_ptr<stream_driver> driver;
  if (what.needs_buffer()) {
    driver = std::make_unique<buffered_stream>(like, what);
  } else {
    driver = std::make_unique<stepped_stream>(like, what);
  }
  driver->reset();
  return events::stream(std::move(driver));
}

stream_driver::stream_driver(const context& like, recipe what, const extents& window_shape)
    : what_(std::move(what)),
      options_(like.options()),
      chunks_(what_.call),
      window_shape_(window_shape),
      asked_times_(what_.outer_slicing().asked_times()),
      needed_times_(what_.outer_slicing().needed_times()),
      backend_name_(like.name()),
      capabilities_(like.capabilities()),
      pool_(dispatcher::of(like).pool().counted_in(nullptr)) {
  const auto keep = [](auto& borrowed, auto& copy) {
    copy.assign(borrowed.begin(), borrowed.end());
    borrowed = copy;
  };
  if (what_.windows) {
    keep(what_.windows->list, listed_windows_);
    keep(what_.windows->times_us, window_ends_);
  }
  keep(what_.slicing.times_us, slice_ends_);
  keep(what_.rectify_map, rectify_map_);
}

void stream_driver::reset() {
  check_not_in_callback();
  phase_ = phase::failed;
  restart();
  if (!backend_) backend_ = std::make_unique<dispatcher>(backend_name_, options_, pool_);
  backend_->report().costs = {};
  chunks_.reset();
  max_events_ = UINT64_MAX;
  phase_ = phase::fresh;
}

// A GPU may still be reading what was lent, and closing its backend waits for that.
void stream_driver::abandon() noexcept {
  backend_.reset();
  is_handing_over_ = false;
  phase_ = phase::failed;
}

void stream_driver::check_not_in_callback() const {
  if (!is_handing_over_) return;
  fail<argument_error>(during(what_.call), "a stream cannot be changed by its own callback");
}

void stream_driver::check_phase(phase wanted) const {
  check_not_in_callback();
  const auto refuse = [&](const message& why) { fail<argument_error>(during(what_.call), why); };
  if (phase_ == phase::failed) refuse("the stream has failed; reset it");
  if (phase_ == phase::flushed) refuse("the stream was flushed; reset it");
  if (wanted == phase::previewing) {
    if (phase_ > phase::previewing) refuse("a preview comes once, before any push");
    return;
  }
  if (phase_ == phase::previewing) refuse("call end_preview before pushing");
  if (!needs_preview()) return;
  refuse(what_.slicing.axis() == slice_axis::index
             ? compose(option("count_bins"),
                       " needs the number of events; preview the stream first, or use ",
                       option("count"))
             : compose("bins need the whole span; give ", option("start_us"), " and ",
                       option("end_us"), ", or preview the stream first"));
}

/// If `action` throws, the stream has failed.
template <class Action>
void stream_driver::move_to(phase after, const Action& action) {
  phase_ = phase::failed;
  action();
  phase_ = after;
}

/// Begins the pass, if this is its first call.
void stream_driver::enter(phase wanted, const events::view& first) {
  if (phase_ == wanted) return;
  what_.adapt_to(first);
  count_at_tick_.reset();
  move_to(wanted, [&] { begin_pass(wanted, first.memory); });
}

void stream_driver::lend(const events::view& events, phase wanted) {
  check_phase(wanted);
  if (events.size == 0) return;
  if (phase_ == wanted) check_memory(events.memory);
  const bool takes_fractions = what_.needs_buffer() && what_.takes_fractions();
  chunks_.load(events, takes_fractions ? coordinates::fractional : coordinates::whole);
  enter(wanted, events);
  move_to(wanted, [&] { admit_chunk(); });
}

void stream_driver::lend(const events::raw_view& packet, phase wanted) {
  check_phase(wanted);
  check_packet(what_.call, packet.bytes);
  // The host itself joins a word that two packets share.
  backend_->guard().acquire(to_read(packet.bytes.data, packet.bytes.size, packet.bytes.memory));
  chunks_.load(packet);
  enter(wanted, events::table());
  move_to(wanted, [&] { admit_chunk(); });
}

void stream_driver::tick(std::int64_t now_us) {
  check_phase(phase::pushing);
  if (!is_valid_time(now_us)) {
    fail<argument_error>(during(what_.call), "cannot advance to ", now_us,
                         " us, which is not within ±2^61");
  }
  const std::optional<interval> so_far = phase_ == phase::pushing ? seen().times : std::nullopt;
  const std::int64_t step_us = so_far ? now_us - (so_far->end - 1) : 0;
  if (so_far && step_us <= 0) return;
  if (step_us > what_.operation.rules.max_gap_us) {
    fail<argument_error>(during(what_.call), "advancing to ", now_us, " us is a step of ", step_us,
                         " us; ", setting("max_gap_us", what_.operation.rules.max_gap_us),
                         ". Use the events' clock, or raise the limit");
  }
  enter(phase::pushing, {});
  move_to(phase::pushing, [&] { move_clock(now_us); });
  count_at_tick_ = seen().count;
}

void stream_driver::end_preview() {
  check_phase(phase::previewing);
  const stream_summary whole = seen();
  if (needs_more_preview()) max_events_ = whole.count;
  move_to(phase::previewed, [&] { settle_plan(whole); });
  chunks_.reset();
}

void stream_driver::end_input() {
  check_phase(phase::pushing);
  enter(phase::pushing, {});
  stream_summary whole = seen();
  // If the stream ends with `advance_to(t)`, its span stops before t, and does not include it.
  if (count_at_tick_ == whole.count && whole.times) --whole.times->end;
  move_to(phase::flushed, [&] { end_plan(whole); });
}

std::optional<events::window> stream_driver::next() {
  is_handing_over_ = false;
  if (phase_ != phase::pushing && phase_ != phase::flushed && phase_ != phase::previewing) {
    return std::nullopt;
  }
  std::optional<events::window> complete = next_window();
  // Events after all windows fail at once. Those before fail only at the end, as more may come.
  if (asked_times_ != all_times && phase_ != phase::previewing) {
    const auto [times, count] = seen();
    if (times && count > 0 && (phase_ == phase::flushed || times->begin > asked_times_.end)) {
      what_.require_shared_clock(asked_times_,
                                 {times->begin, phase_ == phase::flushed ? times->end : INT64_MAX});
    }
  }
  is_handing_over_ = complete.has_value();
  return complete;
}

void stream_driver::check_against_preview(std::uint64_t num_seen) const {
  if (num_seen <= max_events_) return;
  fail<data_error>(during(what_.call), "there are more events than the ", max_events_,
                   " of the preview; has the input changed?");
}

buffer stream_driver::reserve_output(std::uint64_t size_bytes, memory_kind input_memory) {
  const memory_kind memory = what_.memory.value_or(input_memory);
  backend_->check_output_size(what_.call, size_bytes);
  backend_->reserve(output_, size_bytes, memory);
  return to_write(output_.data(), size_bytes, memory);
}

events::stream_report stream_driver::report() const {
  events::stream_report result = progress();
  result.partial_bytes = chunks_.partial_bytes();
  if (phase_ == phase::previewing || phase_ == phase::previewed) result.events.outside_windows = 0;
  if (backend_) {
    result.backend = backend_->report().backend;
    result.costs = backend_->report().costs;
  }
  return result;
}

}  // namespace densefold::detail

namespace densefold::events {

using densefold::detail::stream_driver;
using phase = stream_driver::phase;

stream open_stream(const context& ctx, const representation& what) {
  return stream_driver::open(ctx, densefold::detail::prepared_recipe(what));
}

stream::stream(std::unique_ptr<stream_driver> driver) : driver_(std::move(driver)) {}
stream::stream(stream&&) noexcept = default;
stream& stream::operator=(stream&&) noexcept = default;
stream::~stream() = default;

void stream::reset() { driver_->reset(); }

bool stream::needs_preview() const { return driver_->needs_preview(); }

bool stream::preview(const view& events) {
  driver_->lend(events, phase::previewing);
  return take_preview();
}

bool stream::preview(const raw_view& packet) {
  driver_->lend(packet, phase::previewing);
  return take_preview();
}

bool stream::take_preview() {
  const auto ignore_windows = [](const window&) {};
  hand_over(ignore_windows);
  return driver_->needs_more_preview();
}

void stream::end_preview() { driver_->end_preview(); }

std::optional<std::uint64_t> stream::total_windows() const { return driver_->total_windows(); }

const extents& stream::window_shape() const { return driver_->window_shape(); }
dtype stream::dtype() const { return driver_->output_type(); }
stream_report stream::report() const { return driver_->report(); }

void stream::lend(const view& events) { driver_->lend(events, phase::pushing); }
void stream::lend(const raw_view& packet) { driver_->lend(packet, phase::pushing); }
void stream::tick(std::int64_t now_us) { driver_->tick(now_us); }
void stream::end_input() { driver_->end_input(); }
std::optional<window> stream::next() { return driver_->next(); }
void stream::abandon() noexcept { driver_->abandon(); }

}  // namespace densefold::events
