#include "cuda/accumulate/feed.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

namespace densefold::detail::cuda {
namespace {

/// With smaller chunks a call would take so long that an error is more useful.
constexpr std::uint64_t min_chunk_items = 256;
constexpr std::uint64_t min_stream_items = std::uint64_t{1} << 14;

event_reader reader_of(const decoded_event* events, std::uint64_t count) {
  const auto member = [events](std::size_t offset, dtype type) {
    return field_reader{reinterpret_cast<const std::byte*>(events) + offset, sizeof *events, type};
  };
  return {member(offsetof(decoded_event, t), dtype::int64),
          member(offsetof(decoded_event, x), dtype::uint16),
          member(offsetof(decoded_event, y), dtype::uint16),
          member(offsetof(decoded_event, p), dtype::uint32), count};
}

}  // namespace

void event_feed::begin(bool is_stream, std::uint64_t first_index) {
  device_.work().zero(state_, sizeof *state_);
  device_.work().fill(&state_->first_faulty, sizeof state_->first_faulty, UINT8_MAX);
  uploader_.begin();
  is_stream_ = is_stream;
  events_seen_ = first_index;
  has_clock_ = has_new_clock_ = false;
  events_in_words_ = events_decoded_ = 0;
}

void event_feed::attach(const input& in) {
  const std::uint64_t items = count_items(in);
  if (items == 0) return;
  encoding_ = in.encoding;
  format_ = in.events;
  const std::uint64_t most =
      uploader_.load(in, is_stream_ ? std::max(std::bit_ceil(items), min_stream_items) : items);
  chunk_events_ = device_.scratch().fit(
      workspace::lifetime::per_push, {"a chunk of events", std::min(most, min_chunk_items), most},
      [this](arrangement& memory, std::uint64_t each) { arrange_chunk(memory, each); });
  uploader_.start();
}

// A raw word can hold 12 events, but real ones average less than one. So there is room for as many
// events as words, and a denser chunk of words becomes several chunks of events.
void event_feed::arrange_chunk(arrangement& memory, std::uint64_t items) {
  uploader_.arrange(memory, items);
  tile_starts_ = memory.take<tile_start>(divide_up(items, tile_events) + 1);
  if (!is_raw(encoding_)) return;
  const std::uint64_t tiles = divide_up(items, tile_words);
  words_.summaries = memory.take<std::byte>(tiles * max_summary_bytes);
  words_.tile_starts = memory.take<word_tile_start>(tiles + 1);
  decoded_ = memory.take<decoded_event>(items);
}

std::optional<event_chunk> event_feed::next() {
  const std::optional<event_reader> events = is_raw(encoding_) ? next_decoded() : next_events();
  if (!events) return std::nullopt;
  if (std::exchange(has_new_clock_, false)) {
    device_.upload(&state_->clock, &new_clock_, sizeof new_clock_);
  }
  return event_chunk{*events, std::exchange(events_seen_, events_seen_ + events->count),
                     !std::exchange(has_clock_, true)};
}

std::optional<event_reader> event_feed::next_events() {
  const std::optional<input_chunk> arrived = uploader_.next();
  if (!arrived) return std::nullopt;
  input events{arrived->parts, encoding_, format_};
  events.events.count = arrived->count;
  return detail::reader_of(events);
}

std::optional<event_reader> event_feed::next_decoded() {
  if (events_decoded_ < events_in_words_) {
    const std::uint64_t count = std::min(chunk_events_, events_in_words_ - events_decoded_);
    decode_words(device_, words_, {events_decoded_, count, decoded_}, state_);
    events_decoded_ += count;
    return reader_of(decoded_, count);
  }
  while (const std::optional<input_chunk> arrived = uploader_.next()) {
    words_.format = encoding_;
    words_.first = arrived->parts[0].data;
    words_.count = arrived->count;
    find_word_tile_starts(device_, words_, state_);
    decode_words(device_, words_, {0, chunk_events_, decoded_}, state_);
    uploader_.run_ahead();
    events_in_words_ = read_state().events_in_words;
    events_decoded_ = std::min(chunk_events_, events_in_words_);
    if (events_decoded_ != 0) return reader_of(decoded_, events_decoded_);
  }
  return std::nullopt;
}

void event_feed::inspect(const event_chunk& chunk, scatter_pass pass) {
  pass.inspects = true;
  find_tile_starts(device_, chunk, pass.op.rules, state_, tile_starts_);
  scatter_events(device_, chunk, pass, tile_starts_, state_);
  describe_fault(device_, chunk, pass.op, tile_starts_, state_);
  run_ahead();
}

void event_feed::stop() {
  uploader_.stop();
  events_in_words_ = events_decoded_ = 0;
}

void event_feed::set_clock(const event_clock& clock) {
  new_clock_ = clock;
  has_clock_ = has_new_clock_ = true;
}

const stream_state& event_feed::read_state() {
  device_.download(&host_state_, state_, sizeof host_state_);
  device_.wait_for_work();
  return host_state_;
}

}  // namespace densefold::detail::cuda
