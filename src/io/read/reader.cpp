// `io::reader`, which gives a file a block at a time, and `io::read`, which collects all of it.

#include "io/read/reader.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <new>

#include "base/errors.hpp"
#include "base/host_memory.hpp"
#include "densefold/events/table.hpp"
#include "densefold/io/read.hpp"
#include "densefold/io/reader.hpp"
#include "io/read/block_source.hpp"
#include "io/read/tables/stored_values.hpp"
#include "io/threads.hpp"

namespace densefold::detail {
namespace {

constexpr std::size_t num_event_fields = 4;

void resize_field(events::table& events, std::size_t field, std::size_t size) {
  if (field == t_field) events.t.resize(size);
  if (field == x_field) events.x.resize(size);
  if (field == y_field) events.y.resize(size);
  if (field == p_field) events.p.resize(size);
}

/// Converts records in parallel straight into `events`, which must be empty and have the capacity
/// for all. It loads none if threads would not help. It stops somewhere before a bad value: the
/// source then takes over, and reports it. `on_round` may be empty.
///
/// Resizing a vector zeroes it, and those page faults cost as much as the conversion. So in each
/// round some tasks grow the columns for the next round, while the others fill them.
void load_records(const stored_records& records, unsigned threads,
                  const std::function<void()>& on_round, events::table& events) {
  constexpr std::size_t round_rows = std::size_t{1} << 19;
  constexpr unsigned most_threads = 4;  // More would only wait for the resizing of t.
  const std::size_t record_bytes = records.format.record_bytes;
  if (records.count < round_rows || record_bytes > input_file::block_bytes) return;
  worker_team workers(std::min(thread_count(threads), most_threads));
  if (workers.size() == 1) return;

  const std::size_t piece_rows = input_file::block_bytes / record_bytes;
  std::vector<std::vector<char>> scratch(workers.size(),
                                         std::vector<char>(input_file::block_bytes));
  event_block out;
  const auto load_piece = [&](std::size_t row, std::size_t count, std::vector<char>& room) {
    const std::span bytes(room.data(), count * record_bytes);
    return records.file->read_at(records.offset + row * record_bytes, bytes) == bytes.size() &&
           try_convert_records({bytes.data(), bytes.size()}, records.format, out.from(row));
  };

  std::size_t loaded = 0;
  while (loaded < records.count) {
    const std::size_t end = events.size();
    const std::size_t num_pieces = (end - loaded + piece_rows - 1) / piece_rows;
    out = {events.t.data(), events.x.data(), events.y.data(), events.p.data()};
    std::atomic<bool> has_bad_value = false;
    workers.run(num_event_fields + num_pieces, [&](std::size_t task, std::size_t worker) {
      if (task < num_event_fields) {
        return resize_field(events, task, std::min(end + round_rows, records.count));
      }
      const std::size_t row = loaded + (task - num_event_fields) * piece_rows;
      if (!load_piece(row, std::min(piece_rows, end - row), scratch[worker])) has_bad_value = true;
    });
    if (has_bad_value) break;
    loaded = end;
    if (on_round) on_round();
  }
  for (std::size_t field = 0; field < num_event_fields; ++field) {
    resize_field(events, field, loaded);
  }
}

/// Page faults cost more than decoding does, and huge pages make them cheapest.
template <class T>
void reserve_in_huge_pages(std::vector<T>& values, std::size_t capacity) {
  std::vector<T> larger;
  larger.reserve(capacity);
  auto* first = reinterpret_cast<std::byte*>(larger.data());
  const std::size_t to_boundary = -reinterpret_cast<std::uintptr_t>(first) % huge_page_bytes;
  if (const std::size_t size_bytes = capacity * sizeof(T); size_bytes > to_boundary) {
    const std::size_t whole_pages = (size_bytes - to_boundary) / huge_page_bytes;
    ::madvise(first + to_boundary, whole_pages * huge_page_bytes, MADV_HUGEPAGE);
  }
  larger.assign(values.begin(), values.end());
  values.swap(larger);
}

/// Subtracts instead of comparing, since not every processor can vectorise 64-bit comparisons. For
/// times beyond 2^62 it may return false even if they are within the bounds.
bool are_surely_within(std::span<const std::int64_t> times, const time_bounds& bounds) {
  constexpr std::int64_t limit_us = std::int64_t{1} << 62;
  const std::int64_t earliest = std::max(bounds.earliest_us, -limit_us);
  const std::int64_t latest = std::min(bounds.latest_us, limit_us);
  std::uint64_t margins = 0;
  for (const std::uint64_t t : times) margins |= (t - earliest) | (latest - t);
  return earliest <= latest && margins >> 63 == 0;
}

}  // namespace

recording_builder::recording_builder(const io::read_options& options) : options_(options) {
  if (options.end_us == INT64_MIN) return;
  times_ = {options.start_us.value_or(INT64_MIN), options.end_us ? *options.end_us - 1 : INT64_MAX};
}

void recording_builder::take_records(event_source& source, unsigned threads) {
  const std::optional<stored_records> all = source.all_records();
  std::optional<bookmark> place = source.mark();
  if (!all || !place || !keeps_all()) return;
  const stored_records ahead = all->without_first(place->position);
  num_expected_ = ahead.count;
  make_room(num_expected_);
  load_records(ahead, threads, options_.on_block, events_);
  num_passed_ = events_.size();
  place->position += num_passed_;
  if (num_passed_ > 0) source.resume(*place);
}

void recording_builder::take(const events::view& block, std::uint64_t done, std::uint64_t total) {
  // Expect the density of events so far, plus a quarter, so that the columns are seldom
  // reallocated.
  num_passed_ += block.size;
  const double growth =
      done > 0 && done <= total ? 1.25 * static_cast<double>(total) / static_cast<double>(done) : 0;
  num_expected_ = static_cast<std::size_t>(growth * static_cast<double>(num_passed_));
  // Once it is clear that they will have to grow, the sooner they do, the less is copied. It is not
  // clear for a slice, which may keep few of the events to come.
  if (keeps_all() && events_.size() > 0 && num_expected_ / 5 * 4 > events_.t.capacity()) {
    make_room(num_expected_);
  }

  const table_columns all(block);
  if (keeps_all() || are_surely_within(all.t, times_)) {
    append(all, 0, block.size);
  } else {
    const auto is_kept = [bounds = times_](std::int64_t t) { return bounds.overlaps({t, t}); };
    for (auto end = all.t.begin(); end != all.t.end();) {
      const auto first = std::find_if(end, all.t.end(), is_kept);
      end = std::find_if_not(first, all.t.end(), is_kept);
      append(all, first - all.t.begin(), end - all.t.begin());
    }
  }
  if (options_.on_block) options_.on_block();
}

void recording_builder::append(const table_columns& block, std::size_t first, std::size_t end) {
  if (const std::size_t count = events_.size() + (end - first); count > events_.t.capacity()) {
    make_room(count);
  }
  const auto append_to = [&](auto& values, auto more) {
    values.insert(values.end(), more.begin() + first, more.begin() + end);
  };
  append_to(events_.t, block.t);
  append_to(events_.x, block.x);
  append_to(events_.y, block.y);
  append_to(events_.p, block.p);
}

void recording_builder::make_room(std::size_t count) {
  const std::size_t capacity = num_expected_ >= count ? num_expected_ : 2 * count;
  reserve_in_huge_pages(events_.t, capacity);
  reserve_in_huge_pages(events_.x, capacity);
  reserve_in_huge_pages(events_.y, capacity);
  reserve_in_huge_pages(events_.p, capacity);
}

void fail_out_of_memory() {
  throw limit_error(
      "the events, at 13 bytes each, do not fit in memory; read them a block or a window at a "
      "time");
}

io::recording facts_of(const io::reader& file) {
  return {{}, file.sensor(), std::string(file.format()), file.num_triggers(), file.warnings(), {}};
}

io::recording recording_builder::finish(io::recording facts) && {
  std::erase_if(triggers_,
                [&](const events::trigger& edge) { return !times_.overlaps({edge.t, edge.t}); });
  facts.events = std::move(events_);
  facts.triggers = std::move(triggers_);
  return facts;
}

}  // namespace densefold::detail

namespace densefold::io {

recording read(reader& file, const read_options& options) try {
  detail::recording_builder kept(options);
  kept.take_records(file.state_->source_for(reader::state::block_kind::events),
                    file.state_->options.threads);
  // The file's size says nothing of how many events a slice has.
  const std::uint64_t total =
      options.start_us || options.end_us ? 0 : file.size_bytes().value_or(0);
  for (auto block = file.next_events(kept.triggers()); block.size > 0;
       block = file.next_events(kept.triggers())) {
    kept.take(block, file.position_bytes(), total);
  }
  return std::move(kept).finish(detail::facts_of(file));
} catch (const std::bad_alloc&) {
  detail::fail_out_of_memory();
}

recording read(const std::filesystem::path& path, const open_options& options) {
  reader file(path, options);
  try {
    return read(file);
  } catch (const limit_error& refusal) {
    detail::fail<limit_error>(path.string(), ": ", refusal.message());
  }
}

using namespace densefold::detail;

reader::reader(const std::filesystem::path& path, const open_options& options)
    : state_(std::make_unique<state>(path, options)) {}
reader::reader(reader&&) noexcept = default;
reader& reader::operator=(reader&&) noexcept = default;
reader::~reader() = default;

std::optional<events::sensor_size> reader::sensor() const {
  const std::optional<events::sensor_size> own = state_->source->sensor();
  return own ? own : state_->options.sensor;
}

std::string_view reader::format() const { return state_->source->format(); }

std::optional<events::raw_format> reader::raw_format() const {
  return state_->source->raw_format();
}

events::view reader::next_events(std::uint64_t wanted) {
  constexpr std::uint64_t most = std::uint64_t{1} << 24;
  return state_->source_for(state::block_kind::events).next_events(nullptr, std::min(wanted, most));
}

events::view reader::next_events(std::vector<events::trigger>& triggers) {
  return state_->source_for(state::block_kind::events).next_events(&triggers, 0);
}

events::raw_view reader::next_raw(std::uint64_t max_bytes) {
  if (!raw_format()) {
    fail<argument_error>(state_->file.name(), " is ", format(),
                         ", which has no raw words; use next_events");
  }
  return state_->source_for(state::block_kind::raw).next_raw(max_bytes);
}

std::uint64_t reader::position_bytes() const { return state_->file.position_bytes(); }

std::optional<std::uint64_t> reader::size_bytes() const { return state_->file.size_bytes(); }

bool reader::can_rewind() const { return size_bytes().has_value(); }

void reader::make_rewindable() {
  if (can_rewind()) return;
  state_->file.copy_to_file();
  state_->stamp = state_->file.stamp();
  rewind();
}

void reader::rewind() {
  state_->file.rewind();
  state_->source = open_by_content(state_->file, state_->options);
  state_->pass = state::block_kind::none;
}

std::uint64_t reader::num_triggers() const { return state_->source->tally().triggers; }

std::vector<std::string> reader::warnings() const { return warnings(state_->source->tally()); }

std::vector<std::string> reader::warnings(const events::raw_tally& decoded) const {
  std::vector<std::string> texts;
  for (message& each : warning_messages(decoded)) texts.push_back(std::move(each.text));
  return texts;
}

std::vector<message> reader::warning_messages(
    const std::optional<events::raw_tally>& decoded) const {
  return state_->source->warnings(decoded ? *decoded : state_->source->tally());
}

}  // namespace densefold::io
