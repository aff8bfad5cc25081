#include "densefold/io/window_reader.hpp"

#include <algorithm>

#include "events/stream/stream_driver.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/recording_feed.hpp"

namespace densefold::io {

using namespace densefold::detail;

struct window_reader::state {
  /// A time past the last window may be a faulty one, far ahead of the events that follow it. So
  /// about this many more are checked before the rest of the file is left unread.
  static constexpr std::uint64_t overrun_events = 1 << 15;

  state(reader& source, pull_options chosen)
      : file(source), options(std::move(chosen)), feed(source, feed_options()) {}

  /// Takes the count in each report of progress from the stream, since the feed cannot count the
  /// events in raw words.
  pull_options feed_options() const {
    pull_options own = options;
    if (!options.on_progress) return own;
    own.on_progress = [this](progress now) {
      if (opened_stream)
        now.num_events = std::max(now.num_events, opened_stream->report().num_events);
      options.on_progress(now);
    };
    return own;
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): every constructor opens it
  events::stream& stream() { return *opened_stream; }
  const stream_driver& driver() { return stream_access::driver(stream()); }

  void begin_pass(bool is_preview) {
    const stream_driver& plan = driver();
    // The CPU wants blocks that stay in its cache. A GPU overlaps copies and kernels within one.
    constexpr std::uint64_t gpu_block_bytes = std::uint64_t{32} << 20;
    pass_options pass{.is_preview = is_preview,
                      .reads_ahead = may_read_ahead && plan.num_threads() > 1,
                      .block_bytes = plan.capabilities().runs_on_gpu ? gpu_block_bytes
                                                                     : reader::default_raw_bytes};
    // The CPU does not decode raw words while it makes a window from events that it has kept.
    const bool is_better_decoded_ahead =
        pass.reads_ahead && !plan.capabilities().runs_on_gpu && !is_preview && plan.keeps_events();
    pass.takes_raw = !is_better_decoded_ahead;
    if (plan.capabilities().runs_on_gpu && plan.options().memory == gpu_memory::managed) {
      pass.allocate_managed = [this](std::uint64_t size) { return driver().allocate_input(size); };
    }
    const interval needed = options.seeks ? plan.needed_times() : all_times;
    // After a restart of the clock, a time depends on all that came before.
    if (plan.what().operation.rules.time_jump != events::on_time_jump::restart) {
      pass.needed_from_us = needed.begin;
      pass.first_event_by_us = plan.asked_times().end;
    }
    needed_end_us = end_of_reading_us(needed.end);
    has_lent = ended_early = false;
    overrun_left = overrun_events;
    feed.begin(pass);
  }

  /// The time past which reading may stop, if the windows need the events before `end_us`. It is
  /// INT64_MAX if all of the file must be read.
  std::int64_t end_of_reading_us(std::int64_t end_us) {
    // If the file comes back to the windows' times, read on, so that the jump is reported.
    if (end_us == INT64_MAX || feed.returns_before(end_us)) return INT64_MAX;
    // An event of the last window may come as much as `max_backstep_us` after its end.
    const event_rules& rules = driver().what().operation.rules;
    const std::int64_t wait_us = rules.holds_times ? 0 : rules.max_backstep_us;
    std::int64_t latest_us = 0;
    if (__builtin_add_overflow(end_us, wait_us, &latest_us) || latest_us == INT64_MAX) {
      return INT64_MAX;
    }
    return std::clamp(feed.passed_by(end_us), end_us, latest_us);
  }

  bool is_past_windows() {
    const events::stream_report so_far = stream().report();
    if (so_far.times && so_far.times->end > needed_end_us) return true;
    const bool may_end = options.ends_at_last_window || needed_end_us != INT64_MAX;
    return may_end && so_far.num_windows == stream().total_windows();
  }

  void preview() {
    begin_pass(true);
    while (const std::optional<recording_feed::block> block = feed.next()) {
      if (!std::visit([&](const auto& events) { return stream().preview(events); }, *block)) break;
    }
    feed.end();
    stream().end_preview();
  }

  std::optional<events::window> pull() {
    if (driver().gains_from_preview() && !has_begun) preview();
    for (;;) {
      if (!std::exchange(has_begun, true)) begin_pass(false);
      feed.check_for_stop();
      if (std::optional<events::window> complete = stream_access::next(stream())) {
        if (complete->index < num_given) continue;
        ++num_given;
        return complete;
      }
      if (has_ended) return std::nullopt;
      if (driver().is_swamped() && file.can_rewind()) {
        start_again_with_preview();
      } else if (!lend_next_block()) {
        has_ended = true;
        feed.end();
        stream_access::end_input(stream());
      }
    }
  }

  /// Returns false at the end of the file, or of the part that the windows need.
  bool lend_next_block() {
    if (ended_early) return false;
    std::optional<recording_feed::block> block = feed.next();
    if (!block) return false;
    // Until the stream is lent a block, its report is still that of a preview.
    if (std::exchange(has_lent, true) && is_past_windows()) {
      ended_early = std::visit([&](auto& whole) { return cut_to_overrun(whole); }, *block);
    }
    std::visit([&](const auto& events) { stream_access::lend(stream(), events); }, *block);
    return true;
  }

  /// These keep what is left of the overrun, and return whether the block had more.
  /// @{
  bool cut_to_overrun(events::view& block) {
    const std::uint64_t size = block.size;
    block.size = std::min(size, overrun_left);
    overrun_left -= block.size;
    return block.size < size;
  }

  bool cut_to_overrun(events::raw_view& block) {
    constexpr std::uint64_t event_bytes = 4;
    const std::uint64_t size = block.bytes.size;
    block.bytes.size = std::min(size, event_bytes * overrun_left);
    overrun_left -= block.bytes.size / event_bytes;
    return block.bytes.size < size;
  }
  /// @}

  /// Gives up the pass, counts the windows, and is then ready to go on from the next to be given.
  void start_again_with_preview() {
    stream_access::abandon(stream());
    stream().reset();
    has_begun = has_ended = false;
    preview();
  }

  void write_to(window_sink& sink, std::optional<std::uint64_t> max_bytes) {
    // For a pipe, the bytes that have been read stand for its size.
    const auto limits = [&] {
      return output_limits(stream(), driver().options().max_windows, max_bytes,
                           file.size_bytes().value_or(feed.progress().done_bytes));
    };
    const bool wants_count = stream().needs_preview() || sink.needs_count() || feed.holds_all();
    if (wants_count && !stream().total_windows()) preview();
    if (const std::optional<std::uint64_t> total = stream().total_windows()) {
      limits().check(*total, true);
      sink.expect(*total);
    }
    while (const std::optional<events::window> next = pull()) {
      const std::optional<std::uint64_t> total = stream().total_windows();
      limits().check(std::max(total.value_or(0), num_given), total.has_value());
      if (!total && limits().is_worth_counting(num_given, feed.progress())) {
        --num_given;
        start_again_with_preview();
        continue;
      }
      sink.append(*next);
    }
  }

  /// After an exception, the backend may still be reading a block, and a thread the file.
  void abandon() {
    stream_access::abandon(stream());
    feed.end();
    has_ended = false;  // So that trying again is an error, and not a short result.
    may_read_ahead = false;
  }

  template <class Action>
  auto or_abandon(const Action& action) {
    try {
      return action();
    } catch (const data_error& fault) {
      abandon();
      if (!feed.has_skipped_start()) throw;
      fail<data_error>(
          fault.message(),
          ". Events are numbered from shortly before the first window, where reading began");
    } catch (...) {
      abandon();
      throw;
    }
  }

  reader& file;
  pull_options options;
  recording_feed feed;
  /// Declared after the feed, since it may be reading the feed's blocks.
  std::optional<events::stream> opened_stream;
  bool may_read_ahead = false;
  std::int64_t needed_end_us = INT64_MAX;
  std::uint64_t overrun_left = 0;
  std::uint64_t num_given = 0;
  bool has_begun = false;
  bool has_lent = false;
  bool has_ended = false;
  bool ended_early = false;
};

window_reader::window_reader(context& ctx, reader& file, events::representation what,
                             const event_filters& filters, pull_options options)
    : state_(std::make_unique<state>(file, std::move(options))) {
  const auto shared = shared_in(what);
  if (shared.sensor == events::sensor_size{}) shared.sensor = shared.transform.input_size();
  if (shared.sensor == events::sensor_size{}) shared.sensor = file.sensor().value_or(shared.sensor);
  events::filter_options steps{
      .sensor = shared.sensor, .convention = shared.convention, .rules = shared.rules};
  shared.rules = steps.rules = state_->feed.fitted_to_file(filters, steps);
  state_->feed.set_filters(ctx, filters, steps);
  if (filters.hot_pixel_hz) {
    check_options(ctx, what, filters, shared.sensor);
    steps.transform = shared.transform;
    shared.transform = state_->feed.without_hot_pixels(ctx, filters, steps);
  }
  stream_access::expect_recording(state_->opened_stream.emplace(events::open_stream(ctx, what)));
}

window_reader::window_reader(reader& file, events::stream what, pull_options options)
    : state_(std::make_unique<state>(file, std::move(options))) {
  stream_access::expect_recording(state_->opened_stream.emplace(std::move(what)));
}

window_reader::window_reader(window_reader&&) noexcept = default;
window_reader& window_reader::operator=(window_reader&&) noexcept = default;
window_reader::~window_reader() = default;

std::optional<events::window> window_reader::next() {
  return state_->or_abandon([this] { return state_->pull(); });
}

void window_reader::write_to(window_sink& sink, std::optional<std::uint64_t> max_bytes) {
  if (state_->has_begun) throw argument_error("write_to: some windows have been taken already");
  state_->may_read_ahead = true;
  state_->or_abandon([&] { state_->write_to(sink, max_bytes); });
}

void window_reader::preview_file() {
  state_->or_abandon([this] { state_->preview(); });
}

std::uint64_t window_reader::count_windows() {
  if (!stream().total_windows()) preview_file();
  return stream().total_windows().value_or(0);
}

const events::stream& window_reader::stream() const { return state_->stream(); }

events::stream_report window_reader::report() const {
  events::stream_report all = stream().report();
  state_->feed.add_tally_to(all.events);
  return all;
}

std::vector<message> window_reader::warning_messages() const {
  return state_->feed.warnings(stream().report().raw);
}

std::vector<std::string> window_reader::warnings() const {
  std::vector<std::string> texts;
  for (const message& each : warning_messages()) texts.push_back(each.text);
  return texts;
}

bool window_reader::started_late() const { return state_->feed.has_skipped_start(); }
bool window_reader::ended_early() const { return state_->ended_early; }

window_reader::iterator& window_reader::iterator::operator++() {
  if (const std::optional<events::window> complete = source_->next()) {
    current_ = *complete;
  } else {
    source_ = nullptr;
  }
  return *this;
}

}  // namespace densefold::io
