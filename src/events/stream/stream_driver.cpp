#include "events/stream/stream_driver.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "base/tensor.hpp"

namespace densefold::detail {

events::stream stream_driver::open(const context& like, const events::representation& what,
                                   const events::live_options& live) {
  return events::stream(std::make_unique<stream_driver>(like, what, live));
}

stream_driver::stream_driver(const context& like, const events::representation& what,
                             const events::live_options& live)
    : live_(live),
      what_(live_recipe(what, live)),
      rule_(what_.outer_slicing().rule()),
      options_(like.options()),
      window_shape_(what_.sample_shape(1).without_first()),
      asked_times_(what_.outer_slicing().asked_times()),
      needed_times_(what_.outer_slicing().needed_times()),
      backend_name_(like.name()),
      capabilities_(like.capabilities()),
      pool_(dispatcher::of(like).pool().counted_in(nullptr)),
      chunks_(what_.call) {
  if (!capabilities_.computes) {
    fail<argument_error>(during(what_.call), "the noop backend cannot stream");
  }
  const auto keep = [](auto& borrowed, auto& copy) {
    copy.assign(borrowed.begin(), borrowed.end());
    borrowed = copy;
  };
  slicing& outer = what_.windows ? *what_.windows : what_.slicing;
  keep(outer.list, listed_windows_);
  keep(outer.times_us, listed_times_);
  keep(what_.rectify_map, rectify_map_);
  if (what_.slicing.rule().divides_whole()) {
    check_window_count(what_.call, what_.slicing.number, options_.max_windows);
  }
  if (rule_.is_fixed()) {
    check_window_count(what_.call, plan_slices(rule_, {}, outer.times()).size,
                       options_.max_windows);
  }
  if (live.out) check_ring(*live.out);
  if (live.denoise_us || live.refractory_us || live.history_us) {
    input_ = std::make_unique<live_input>(like, what, what_, live);
  }
  reset();
}

void stream_driver::reset() {
  check_not_in_callback();
  if (pass_.has_input) abandon();
  phase_ = phase::failed;
  whole_.reset();
  is_whole_known_ = is_in_order_ = false;
  pass_ = {};
  coverage_.reset();
  chunks_.reset();
  if (input_) input_->reset();
  if (!backend_) backend_ = std::make_unique<dispatcher>(backend_name_, options_, pool_);
  backend_->report().costs = {};
  phase_ = phase::fresh;
}

// A GPU may still be reading what was lent, and closing its backend waits for that.
void stream_driver::abandon() noexcept {
  backend_.reset();
  is_handing_over_ = false;
  phase_ = phase::failed;
}

storage stream_driver::allocate_input(std::uint64_t size_bytes) const {
  return backend_->allocate_input(size_bytes, memory_kind::managed);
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
    refuse_if_only_live("takes no preview");
    if (phase_ > phase::previewing) refuse("a preview comes once, before any push");
    return;
  }
  if (phase_ == phase::previewing) refuse("call end_preview before pushing");
  if (!needs_preview()) return;
  refuse(rule_.axis() == slice_axis::rank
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

void stream_driver::check_input(const events::view& events) const {
  if (events.memory == memory_kind::device && !takes_device_input_ && !input_) {
    fail<argument_error>(during(what_.call),
                         "the stream began on the host, and cannot go on in device memory; set the "
                         "options' memory to device");
  }
  if (pass_.progress.events.count > 0 && has_fractional_coordinates(events) != has_fractions_) {
    fail<argument_error>(during(what_.call),
                         "a stream's coordinates must be all integers, or all floats");
  }
}

/// Begins the pass, if this is its first call.
void stream_driver::enter(phase wanted, const events::view& first, bool may_have_fractions) {
  if (phase_ != wanted) move_to(wanted, [&] { begin_pass(wanted, first, may_have_fractions); });
}

/// The most outputs that are open at once.
std::uint64_t stream_driver::slots_at_work() const {
  if (is_one_tensor()) return what_.slicing.number;
  if (what_.windows) return 1;
  const event_summary events = whole_.value_or(event_summary::endless_from(0));
  const slice_grid grid = plan_slices(rule_, events, what_.outer_slicing().times());
  return std::min(max_open_slices(grid, what_.operation.accumulator),
                  total_windows().value_or(UINT64_MAX));
}

/// The slots at work, and those that are in flight or kept.
std::uint64_t stream_driver::slots_needed(memory_kind input_memory) const {
  if (live_.only_snapshots) return 0;
  if (live_.out) return live_.out->shape[0];
  std::uint64_t slots = slots_at_work();
  if (is_one_tensor() || skips()) return slots;
  if (capabilities_.runs_on_gpu ||
      (capabilities_.may_use_gpu && input_memory == memory_kind::device)) {
    // A GPU makes the next windows while one is handed over, as far as the limits leave room.
    constexpr std::uint64_t slots_in_flight = 3;
    const std::uint64_t room = options_.max_output_bytes / window_bytes();
    slots = std::max(slots, std::min({slots + slots_in_flight, room, options_.max_windows}));
  }
  return std::min(slots, total_windows().value_or(UINT64_MAX));
}

void stream_driver::reserve_output(std::uint64_t slots, memory_kind memory) {
  output_ = slots > 0 && live_.out ? buffer_of(*live_.out) : to_write(nullptr, 0);
  if (slots == 0 || live_.out) return;
  const std::uint64_t held_windows = is_one_tensor() ? what_.num_items(slots) : slots;
  if (const bool are_too_many = slots > options_.max_windows;
      are_too_many || held_windows > options_.max_output_bytes / window_bytes()) {
    fail<limit_error>(
        during(what_.call), "the stream must hold ", held_windows, " open window",
        held_windows == 1 ? "" : "s", " of ", window_bytes(), " bytes, past the limit of ",
        are_too_many ? options_.max_windows : options_.max_output_bytes,
        "; ask for less, or raise ", option(are_too_many ? "max_windows" : "max_output_bytes"));
  }
  backend_->reserve(own_output_, held_windows * window_bytes(), memory);
  output_ = to_write(own_output_.data(), held_windows * window_bytes(), memory);
}

void stream_driver::begin_pass(phase wanted, const events::view& first, bool may_have_fractions) {
  pass_ = {};
  coverage_.reset();
  const std::uint64_t slots = wanted == phase::pushing ? slots_needed(first.memory) : 0;
  const memory_kind memory = what_.memory.value_or(first.memory);
  reserve_output(slots, memory);

  job_ = what_.job(slots);
  check_cells_size(*backend_, what_.call, job_);
  job_.cells.off_is_negative = what_.off_is_negative_in(first);
  // Holding changes no time that is in order, and needs no wait for late events.
  job_.cells.rules.holds_times |= is_in_order_;
  job_.stream = {.whole = whole_.value_or(event_summary{}),
                 .knows_whole = whole_.has_value(),
                 .is_live = is_live_ && !whole_,
                 .has_fractions = may_have_fractions && what_.takes_fractions() &&
                                  (job_.has_windows || job_.is_one_tensor()),
                 .max_windows = options_.max_windows,
                 .max_buffered_events = options_.max_buffered_events,
                 .max_waiting_events =
                     std::max(options_.max_buffered_events, context_options{}.max_buffered_events),
                 .kept_slots = slots > 0 ? kept_slots() : 0,
                 .skips_empty = slots > 0 && live_.skip_empty,
                 .skips_stale = slots > 0 && live_.skip_stale};

  placements_.resize(slots);
  std::ranges::copy(what_.arguments(output_, {}, placements_), arguments_.begin());
  arguments_.back() = what_.table();
  takes_device_input_ = first.memory == memory_kind::device || memory == memory_kind::device;
  backend_->begin(job_, arguments_, takes_device_input_ ? memory_kind::device : first.memory);
}

coordinates stream_driver::coordinates_taken() const {
  const bool takes_fractions = what_.takes_fractions() && (what_.windows || is_one_tensor()) &&
                               !live_.denoise_us && !live_.refractory_us;
  return takes_fractions ? coordinates::fractional : coordinates::whole;
}

/// Takes a chunk that has been checked through `input_`.
void stream_driver::lend_prepared(const auto& chunk) {
  events::view kept;
  move_to(phase_, [&] { kept = input_->push(chunk); });
  chunks_.load_prepared(kept, coordinates_taken());
  has_fractions_ = has_fractional_coordinates(kept);
  enter(phase::pushing, kept, has_fractions_);
  // Bins that divide the span of the kept events must not be stretched.
  if (rule_.axis() == slice_axis::time && !lacks_span()) pass_.now_us = input_->filtered_to_us();
}

void stream_driver::lend(const events::view& events, phase wanted) {
  check_phase(wanted);
  if (events.size == 0) return;
  if (phase_ == wanted) check_input(events);
  chunks_.load(events, coordinates_taken());
  if (input_) return lend_prepared(events);
  has_fractions_ = has_fractional_coordinates(events);
  enter(wanted, events, has_fractions_);
}

void stream_driver::lend(const events::raw_view& packet, phase wanted) {
  check_phase(wanted);
  check_packet(what_.call, packet.bytes);
  // The host itself joins a word that two packets share.
  backend_->guard().acquire(to_read(packet.bytes.data, packet.bytes.size, packet.bytes.memory));
  if (input_) {
    chunks_.require_encoding(encoding_of(packet.format));
    return lend_prepared(packet);
  }
  chunks_.load(packet);
  enter(wanted, events::table(), false);
}

void stream_driver::tick(std::int64_t now_us) {
  check_phase(phase::pushing);
  if (!is_valid_time(now_us)) {
    fail<argument_error>(during(what_.call), "cannot advance to ", now_us,
                         " us, which is not within ±2^61");
  }
  const event_summary so_far = phase_ == phase::pushing ? pass_.progress.events : event_summary{};
  const std::int64_t step_us = so_far.has_times() ? now_us - so_far.latest_us : 0;
  if (so_far.has_times() && step_us <= 0) return;
  if (step_us > what_.operation.rules.max_gap_us) {
    fail<argument_error>(during(what_.call), "advancing to ", now_us, " us is a step of ", step_us,
                         " us; ", setting("max_gap_us", what_.operation.rules.max_gap_us),
                         ". Use the events' clock, or raise the limit");
  }
  enter(phase::pushing, {}, true);  // Only the events will say what their coordinates are.
  pass_.now_us = now_us;
  pass_.may_start_at_tick = true;
  if (input_) input_->tick(now_us);
}

/// The time to give the backend, if it is news. Removed events do not say where windows start.
std::int64_t stream_driver::take_tick() {
  const event_summary& so_far = pass_.progress.events;
  const std::int64_t now_us = std::exchange(pass_.now_us, no_time);
  if (so_far.has_times()) return now_us > so_far.latest_us ? now_us : no_time;
  return pass_.may_start_at_tick || rule_.has_start() || rule_.is_listed() ? now_us : no_time;
}

bool stream_driver::needs_more_preview() const {
  const event_summary& so_far = pass_.progress.events;
  if (!rule_.has_end() || !so_far.has_times()) return true;
  // Without a start, the first window begins at the earliest time, which may yet be to come.
  return !rule_.has_start() &&
         event_clock::starting_at(so_far.latest_us).horizon_us(what_.operation.rules) <
             so_far.first_us;
}

void stream_driver::end_preview() {
  check_phase(phase::previewing);
  is_whole_known_ = !rule_.has_end();
  is_in_order_ = is_whole_known_ && pass_.progress.tally.time_reordered == 0;
  whole_ = pass_.progress.events;
  move_to(phase::previewed, [&] {
    const std::uint64_t size =
        plan_slices(rule_, pass_.progress.events, what_.outer_slicing().times()).size;
    check_window_count(what_.call, size, options_.max_windows);
  });
  chunks_.reset();
}

void stream_driver::end_input() {
  check_phase(phase::pushing);
  enter(phase::pushing, {}, false);
  phase_ = phase::flushed;
}

std::optional<std::uint64_t> stream_driver::total_windows() const {
  if (live_.only_snapshots) return 0;
  if (is_one_tensor()) return what_.num_items(1);
  if (pass_.progress.num_planned != 0) return pass_.progress.num_planned;
  if (!whole_ && !rule_.is_fixed()) return std::nullopt;
  return plan_slices(rule_, whole_.value_or(event_summary{}), what_.outer_slicing().times()).size;
}

std::uint64_t stream_driver::num_ready() const {
  const std::uint64_t num_made = pass_.progress.num_made;
  return job_.is_one_tensor() && num_made > 0 ? what_.num_items(num_made) : num_made;
}

std::optional<events::window> stream_driver::next() {
  is_handing_over_ = false;
  if (phase_ != phase::pushing && phase_ != phase::flushed && phase_ != phase::previewing) {
    return std::nullopt;
  }
  while (pass_.num_delivered == num_ready()) {
    if (!pull()) return std::nullopt;
  }
  is_handing_over_ = true;
  return deliver();
}

/// Asks the backend for one more output. Returns false if there is none, and no more input.
bool stream_driver::pull() {
  stream_progress& progress = pass_.progress;
  const input* next = pass_.has_input ? nullptr : chunks_.next();
  if (next != nullptr) backend_->push(*next);
  const std::uint64_t num_made = progress.num_made;
  const bool has_input = next != nullptr || pass_.has_input;
  backend_->pull(
      {num_made, num_made + 1, has_input ? no_time : take_tick(), phase_ == phase::flushed},
      progress);
  check_progress();
  pass_.has_input = progress.num_made > num_made && phase_ != phase::flushed;
  for (; pass_.num_covered < progress.num_made; ++pass_.num_covered) {
    const placement& made = placements_[pass_.num_covered % placements_.size()];
    // The backend checks only now and then, and counts no event that may still be reordered.
    if (const std::uint64_t limit = options_.max_buffered_events;
        job_.has_windows && made.end - made.first > limit) {
      progress.fault = {fault_kind::full_buffer, 0, saturated<std::int64_t>(limit)};
      check_progress();
    }
    coverage_.add(made);
    if (!rule_.is_listed()) coverage_.settle(made.first);
  }
  if (progress.num_made > num_made) return true;
  coverage_.settle(phase_ == phase::flushed ? progress.events.count : progress.num_settled);
  return chunks_.has_more() || (has_input && (live_.skip_stale || pass_.now_us != no_time));
}

void stream_driver::check_progress() {
  stream_progress& progress = pass_.progress;
  const event_summary& seen = progress.events;
  if (progress.fault) {
    throw_fault(what_.call, what_.operation.sensor, what_.operation.rules, progress.fault);
  }
  if (phase_ == phase::previewing) return;
  if (whole_ && is_whole_known_ && seen.count > whole_->count) {
    fail<data_error>(during(what_.call), "there are more events than the ", whole_->count,
                     " of the preview; has the input changed?");
  }
  progress.tally.saturated = what_.accept_saturation(progress.tally.saturated);
  // Events after all windows fail at once. Those before fail only at the end, as more may come.
  if (seen.count == 0) return;
  if (phase_ == phase::flushed) {
    what_.require_shared_clock(asked_times_, {seen.first_us, seen.latest_us + 1});
  } else if (progress.num_made > 0) {
    what_.require_shared_clock(asked_times_, {seen.first_us, INT64_MAX});
  }
}

events::window stream_driver::deliver() {
  const std::uint64_t k = pass_.num_delivered++;
  const std::uint64_t slot = job_.is_one_tensor() ? k : k % placements_.size();
  const placement place = what_.place_of_item(placements_, slot);
  mutable_tensor_view values{nullptr, window_shape_, output_type(), output_.memory};
  values.data = output_.data + slot * values.size_bytes();
  return {k + pass_.progress.num_stale + pass_.progress.num_empty, place.keys,
          place.end - place.first, values};
}

events::stream_report stream_driver::report() const {
  const stream_progress& progress = pass_.progress;
  events::stream_report result{.events = progress.tally,
                               .num_events = progress.events.count,
                               .num_windows = pass_.num_delivered,
                               .num_stale = progress.num_stale,
                               .num_empty = progress.num_empty,
                               .raw = progress.words.tally,
                               .camera_time_us = chunks_.camera_time_us(progress.words),
                               .partial_bytes = chunks_.partial_bytes()};
  if (progress.events.has_times()) {
    result.times = {progress.events.first_us, progress.events.latest_us + 1};
  }
  if (input_) input_->add_to(result);
  if (result.camera_time_us) *result.camera_time_us += progress.shift_us;
  if (phase_ >= phase::pushing) result.events.outside_windows = coverage_.num_uncovered();
  if (backend_) {
    result.backend = backend_->report().backend;
    result.costs = backend_->report().costs;
  }
  return result;
}

}  // namespace densefold::detail
