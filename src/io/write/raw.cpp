#include <algorithm>
#include <deque>

#include "base/wording.hpp"
#include "densefold/io/write.hpp"
#include "io/table_columns.hpp"
#include "io/write/evt_encoder.hpp"
#include "io/write/host_data.hpp"
#include "io/write/output_file.hpp"

namespace densefold::io {

struct raw_writer::state {
  /// Triggers may come later than the events of their time, so events wait for them a little.
  static constexpr std::int64_t max_waiting_us = 200'000;
  static constexpr std::size_t max_waiting_events = std::size_t{1} << 20;

  state(const std::filesystem::path& path, std::optional<events::sensor_size> size)
      : file(path), sensor(size) {
    file.allow_signals();
  }

  bool has_waited_enough() const {
    if (waiting.size() < 2) return false;
    return waiting_events > max_waiting_events ||
           waiting.back().t.back() / 2 - waiting.front().t.back() / 2 > max_waiting_us / 2;
  }

  /// Writes the oldest waiting block, with the triggers up to its last event.
  void write_oldest() {
    const events::table& oldest = waiting.front();
    const auto is_due = [&](const events::trigger& edge) { return edge.t <= oldest.t.back(); };
    write(oldest, std::ranges::find_if_not(triggers, is_due) - triggers.begin());
    waiting_events -= oldest.size();
    waiting.pop_front();
  }

  void write(const events::table& events, std::size_t num_triggers) {
    if (!encoder) begin(events);
    // The clock's words need memory even in a silence, so encode and write a minute at a time.
    constexpr std::int64_t minute_us = 60'000'000;
    std::span<const events::trigger> due(triggers.data(), num_triggers);
    for (std::size_t first = 0; first < events.size() || !due.empty();) {
      const std::int64_t start_us = std::min(first < events.size() ? events.t[first] : INT64_MAX,
                                             due.empty() ? INT64_MAX : due[0].t);
      const auto is_soon = [&](std::int64_t t) { return t / 2 - start_us / 2 < minute_us / 2; };
      const std::size_t end =
          std::find_if_not(events.t.begin() + first, events.t.end(), is_soon) - events.t.begin();
      const std::size_t count =
          std::ranges::find_if_not(due, is_soon, &events::trigger::t) - due.begin();
      file.write(encoder->encode(events, first, end, due.first(count)));
      due = due.subspan(count);
      first = end;
    }
    triggers.erase(triggers.begin(), triggers.begin() + static_cast<std::ptrdiff_t>(num_triggers));
  }

  void begin(const events::table& first) {
    std::int64_t earliest_us = triggers.empty() ? INT64_MAX : triggers[0].t;
    for (const std::int64_t t : first.t) earliest_us = std::min(earliest_us, t);
    const bool is_within_reach = earliest_us >= 0 && earliest_us <= detail::evt_encoder::max_gap_us;
    if (!is_within_reach && earliest_us != INT64_MAX) origin_us = earliest_us;
    // Without a width, no vector is known to be safe.
    encoder = std::make_unique<detail::evt_encoder>(events::raw_format::evt3, origin_us,
                                                    sensor ? sensor->width : 0);
    file.write(encoder->header(sensor));
  }

  detail::output_file file;
  std::optional<events::sensor_size> sensor;
  std::unique_ptr<detail::evt_encoder> encoder;  ///< Once the first time is known.
  std::int64_t origin_us = 0;
  std::deque<events::table> waiting;
  std::size_t waiting_events = 0;
  std::vector<events::trigger> triggers;
};

raw_writer::raw_writer(const std::filesystem::path& path, std::optional<events::sensor_size> sensor)
    : state_(std::make_unique<state>(path, sensor)) {}
raw_writer::raw_writer(raw_writer&&) noexcept = default;
raw_writer& raw_writer::operator=(raw_writer&&) noexcept = default;
raw_writer::~raw_writer() = default;

void raw_writer::append(const events::view& events) {
  detail::require_host_data("raw_writer", events.memory);
  if (events.size == 0) return;
  const auto [t, x, y, p] = detail::table_columns(events);
  state_->waiting.push_back(
      {{t.begin(), t.end()}, {x.begin(), x.end()}, {y.begin(), y.end()}, {p.begin(), p.end()}});
  state_->waiting_events += events.size;
  while (state_->has_waited_enough()) state_->write_oldest();
}

void raw_writer::append(const events::trigger& edge) { state_->triggers.push_back(edge); }

void raw_writer::commit() {
  while (!state_->waiting.empty()) state_->write_oldest();
  state_->write({}, state_->triggers.size());
  state_->file.commit();
}

std::vector<std::string> raw_writer::warnings() const {
  std::vector<std::string> all;
  if (state_->origin_us != 0) {
    all.push_back(detail::concat(
        "EVT3's clock cannot start at ", state_->origin_us,
        " us, so the header's line t0 has that time; Metavision does not add it back"));
  }
  if (const std::uint64_t count = state_->encoder ? state_->encoder->setbacks() : 0; count > 0) {
    all.push_back(detail::concat("kept ", detail::counted(count, "step"),
                                 " back in time that other decoders may take for damage"));
  }
  return all;
}

const std::filesystem::path& raw_writer::unfinished_path() const {
  return state_->file.temporary_path();
}

}  // namespace densefold::io
