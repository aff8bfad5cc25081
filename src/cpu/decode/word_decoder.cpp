#include "cpu/decode/word_decoder.hpp"

#include <algorithm>
#include <memory>

namespace densefold::detail::cpu {
namespace {

/// When one thread decodes alone, this many events stay in its L2 cache.
constexpr std::size_t lone_capacity = 1 << 14;
constexpr std::size_t default_segment_capacity = 1 << 16;
constexpr std::size_t least_capacity = 2 * evt3::max_events_per_word;

void add_tally(events::raw_tally& sum, const events::raw_tally& more) {
  sum.triggers += more.triggers;
  sum.unplaced_events += more.unplaced_events;
  sum.clock_setbacks += more.clock_setbacks;
  sum.runaway_events += more.runaway_events;
}

}  // namespace

/// The words that one thread decodes in a round. Aligned, to avoid false sharing.
template <class Format>
struct alignas(64) word_decoder::segment {
  word_bytes words;
  evt_summary<Format> summary{};
  evt_state state{};
  std::size_t first_event = 0;
};

void word_decoder::begin() {
  state_ = {};
  words_ = {};
  events_ = {};
  events_per_word_ = 1;
  const std::size_t chosen = shared_.options.chunk_events;
  segment_capacity_ = chosen != 0 ? std::clamp(chosen, least_capacity, default_segment_capacity)
                                  : default_segment_capacity;
}

void word_decoder::attach(const input& in) {
  encoding_ = in.encoding;
  words_ = in.parts[0].as<const std::byte>();
  const std::size_t threads = useful_threads();
  const std::size_t capacity = threads * segment_capacity_;
  if (capacity <= events_.capacity) return;
  events_ = event_buffer::in(
      event_scratch_.reserve<std::byte>(event_buffer::bytes_for(capacity), shared_.costs),
      capacity);
  static_assert(sizeof(segment<evt2>) <= sizeof(segment<evt3>));
  segments_ = segment_scratch_.reserve<segment<evt3>>(threads, shared_.costs);
}

event_reader word_decoder::next_on(std::size_t threads) {
  events_.size = 0;
  encoding_ == encoding::evt2 ? fill(evt2{}, threads) : fill(evt3{}, threads);
  const auto [t, x, y, p] = events_.columns;
  return {column_reader(t), column_reader(x), column_reader(y), column_reader(p), events_.size};
}

/// A thread is worth waking for about half a segment.
std::size_t word_decoder::useful_threads() const {
  const std::size_t num_words =
      words_.size() / (encoding_ == encoding::evt2 ? sizeof(evt2::word) : sizeof(evt3::word));
  return std::clamp<std::size_t>(num_words / (segment_capacity_ / 2), 1, shared_.pool.size());
}

template <class Format>
void word_decoder::fill(Format format, std::size_t threads) {
  if (threads > 1) {
    fill_together(format, divide<Format>(threads));
    if (events_.size > 0) return;
  }
  event_buffer alone{events_.columns, std::min(segment_capacity_, lone_capacity)};
  alone.fill(format, words_, state_);
  events_.size = alone.size;
}

/// Makes equal segments. They leave spare capacity if the stream stays as dense as it was, and
/// divide the whole input evenly, so that no small remainder needs a round of its own.
template <class Format>
std::span<word_decoder::segment<Format>> word_decoder::divide(std::size_t threads) {
  constexpr std::size_t word_size = sizeof(typename Format::word);
  const auto longest = static_cast<std::size_t>(0.8 * static_cast<double>(segment_capacity_) /
                                                std::max(events_per_word_, 0.25));
  const std::size_t num_words = words_.size() / word_size;
  const std::size_t rounds = (num_words + threads * longest - 1) / (threads * longest);
  const auto edge = [&](std::size_t i) { return num_words / rounds * i / threads * word_size; };

  const std::span segments(static_cast<segment<Format>*>(segments_), threads);
  for (std::size_t i = 0; i < threads; ++i) {
    std::construct_at(&segments[i],
                      segment<Format>{words_.subspan(edge(i), edge(i + 1) - edge(i))});
  }
  return segments;
}

/// Summarises the segments, scans the summaries, and decodes the leading segments whose places in
/// the output are certain and fit the buffer. There may be none.
template <class Format>
void word_decoder::fill_together(Format format, std::span<segment<Format>> segments) {
  shared_.pool.run(segments.size(), segments.size(), [&](std::size_t i) {
    segments[i].summary = summarise_words(format, segments[i].words);
  });
  const std::size_t last_words = segments.back().words.size() / sizeof(typename Format::word);
  events_per_word_ = static_cast<double>(segments.back().summary.events) /
                     static_cast<double>(std::max<std::size_t>(last_words, 1));

  std::size_t num_placed = 0;
  for (segment<Format>& next : segments) {
    if (!next.summary.places_all(state_) || next.summary.events > events_.capacity - events_.size) {
      break;
    }
    next.state = state_;
    next.state.tally = {};
    next.first_event = events_.size;
    state_ = next.summary.after(state_);
    events_.size += next.summary.events;
    words_ = words_.subspan(next.words.size());
    ++num_placed;
  }

  shared_.pool.run(num_placed, num_placed, [&](std::size_t i) {
    segment<Format>& mine = segments[i];
    decode_words(format, mine.words, mine.state, events_.columns.from(mine.first_event));
  });
  for (const segment<Format>& done : segments.first(num_placed)) {
    add_tally(state_.tally, done.state.tally);
  }
}

}  // namespace densefold::detail::cpu
