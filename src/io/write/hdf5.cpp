// Events in DSEC's layout, with 64-bit times and with the sensor's size where RVT looks for it.

#include <array>

#include "densefold/io/write.hpp"
#include "io/read/tables/stored_values.hpp"
#include "io/table_columns.hpp"
#include "io/write/hdf5_output.hpp"
#include "io/write/host_data.hpp"

namespace densefold::io {

using namespace densefold::detail;

struct hdf5_writer::state {
  using array_id = hdf5_output::array_id;

  state(const std::filesystem::path& path, unsigned threads) : file(path, threads) {}

  array_id add_column(std::string path, dtype type, std::uint64_t rows_per_chunk = 1 << 15) {
    return file.add_array(
        {.path = std::move(path), .type = type, .items_per_chunk = rows_per_chunk});
  }

  template <class T>
  void put(array_id column, const T& value) {
    file.append(column, std::as_bytes(std::span(&value, 1)));
  }

  /// Writes the offset at once, so that a file that is later cut short still has it.
  void set_offset(std::int64_t t_us) {
    file.add_scalar("/t_offset", t_us);
    offset_us = t_us;
  }

  /// The first time that is stored becomes the offset.
  std::int64_t stored_time(std::int64_t t_us) {
    constexpr std::int64_t limit_us = time_scale::limit_us;
    const std::int64_t offset = offset_us.value_or(t_us);
    if (t_us <= -limit_us || t_us >= limit_us || std::abs(t_us - offset) >= limit_us) {
      fail<data_error>("hdf5_writer: the time ", t_us, " us is out of range");
    }
    if (!offset_us) set_offset(offset);
    return t_us - offset;
  }

  void put_times(std::span<const std::int64_t> times) {
    stored.resize(times.size());
    for (std::size_t i = 0; i < times.size(); ++i) {
      const std::int64_t time = stored[i] = stored_time(times[i]);
      if (time >= next_entry_us) index_up_to(time, num_events + i);
      latest_us = std::max(latest_us, time);
      max_backstep_us = std::max(max_backstep_us, latest_us - time);
    }
    file.append(t, std::as_bytes(std::span(stored)));
    num_events += times.size();
  }

  /// Extends ms_to_idx up to `time`. A time far in the future ends the index instead of making it
  /// huge.
  void index_up_to(std::int64_t time, std::uint64_t row) {
    constexpr std::uint64_t free_entries = 3'600'000, entries_per_event = 16;
    if (static_cast<std::uint64_t>(time / 1000) > free_entries + entries_per_event * row) {
      next_entry_us = INT64_MAX;
    }
    for (; next_entry_us <= time; next_entry_us += 1000) put(ms_to_idx, row);
  }

  hdf5_output file;
  array_id t = add_column("/events/t", dtype::int64);
  array_id x = add_column("/events/x", dtype::uint16);
  array_id y = add_column("/events/y", dtype::uint16);
  array_id p = add_column("/events/p", dtype::uint8);
  array_id ms_to_idx = add_column("/ms_to_idx", dtype::uint64, 1 << 12);
  std::vector<array_id> trigger_columns;

  std::optional<std::int64_t> offset_us;
  std::uint64_t num_events = 0;
  std::int64_t next_entry_us = 0;
  std::int64_t latest_us = -time_scale::limit_us;
  std::int64_t max_backstep_us = 0;
  std::vector<std::int64_t> stored;
};

hdf5_writer::hdf5_writer(const std::filesystem::path& path,
                         std::optional<events::sensor_size> sensor, unsigned threads)
    : state_(std::make_unique<state>(path, threads)) {
  state_->file.set_attribute(state_->t, "unit", "us");
  if (!sensor) return;
  state_->file.add_scalar("/events/width", sensor->width);
  state_->file.add_scalar("/events/height", sensor->height);
}

hdf5_writer::hdf5_writer(hdf5_writer&&) noexcept = default;
hdf5_writer& hdf5_writer::operator=(hdf5_writer&&) noexcept = default;
hdf5_writer::~hdf5_writer() = default;

void hdf5_writer::append(const events::view& events) {
  require_host_data("hdf5_writer", events.memory);
  constexpr std::size_t step = 1 << 14;
  const table_columns columns(events);
  state& to = *state_;
  for (std::size_t first = 0; first < events.size; first += step) {
    const std::size_t count = std::min(step, events.size - first);
    to.put_times(columns.t.subspan(first, count));
    to.file.append(to.x, std::as_bytes(columns.x.subspan(first, count)));
    to.file.append(to.y, std::as_bytes(columns.y.subspan(first, count)));
    std::array<bool, step> is_on;
    for (std::size_t i = 0; i < count; ++i) is_on[i] = columns.p[first + i] > 0;
    to.file.append(to.p, std::as_bytes(std::span(is_on).first(count)));
  }
}

void hdf5_writer::append(const events::trigger& edge) {
  state& to = *state_;
  if (to.trigger_columns.empty()) {
    constexpr std::uint64_t rows_per_chunk = 1 << 12;
    to.trigger_columns = {to.add_column("/EXT_TRIGGER/events/t", dtype::int64, rows_per_chunk),
                          to.add_column("/EXT_TRIGGER/events/id", dtype::uint8, rows_per_chunk),
                          to.add_column("/EXT_TRIGGER/events/p", dtype::uint8, rows_per_chunk)};
  }
  to.put(to.trigger_columns[0], to.stored_time(edge.t));
  to.put(to.trigger_columns[1], edge.channel);
  to.put(to.trigger_columns[2], edge.is_rising);
}

void hdf5_writer::commit() {
  state& to = *state_;
  // DSEC's own code needs an entry at or after the end of a window.
  if (to.next_entry_us != INT64_MAX) to.put(to.ms_to_idx, to.num_events);
  to.file.set_attribute(to.ms_to_idx, "max_backstep_us", to.max_backstep_us);
  if (!to.offset_us) to.set_offset(0);
  to.file.commit();
}

const std::filesystem::path& hdf5_writer::unfinished_path() const {
  return state_->file.unfinished_path();
}

}  // namespace densefold::io
