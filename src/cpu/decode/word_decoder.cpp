#include "cpu/decode/word_decoder.hpp"

#include <algorithm>
#include <memory>

namespace densefold::detail::cpu {
namespace {

/// The events of one thread alone stay in its second cache.
constexpr std::size_t lone_capacity = 1 << 14;
constexpr std::size_t default_share_capacity = 1 << 16;
constexpr std::size_t least_capacity = 2 * evt3::max_events_per_word;

template <class T>
field_reader column_reader(const T* values) {
  return {reinterpret_cast<const std::byte*>(values), sizeof(T), dtype_of<T>()};
}

void add_tally(events::raw_tally& sum, const events::raw_tally& more) {
  sum.triggers += more.triggers;
  sum.unplaced_events += more.unplaced_events;
  sum.clock_setbacks += more.clock_setbacks;
  sum.runaway_events += more.runaway_events;
}

}  // namespace

/// One thread's part of a round, on cache lines of its own.
template <class Format>
struct alignas(64) word_decoder::share {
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
  share_capacity_ = chosen != 0 ? std::clamp(chosen, least_capacity, default_share_capacity)
                                : default_share_capacity;
}

void word_decoder::attach(const input& in) {
  encoding_ = in.encoding;
  words_ = in.parts[0].as<const std::byte>();
  const std::size_t threads = useful_threads();
  const std::size_t capacity = threads * share_capacity_;
  if (capacity <= events_.capacity) return;
  events_ = event_buffer::in(
      event_scratch_.reserve<std::byte>(event_buffer::bytes_for(capacity), shared_.costs),
      capacity);
  static_assert(sizeof(share<evt2>) <= sizeof(share<evt3>));
  shares_ = share_scratch_.reserve<share<evt3>>(threads, shared_.costs);
}

event_reader word_decoder::next_on(std::size_t threads) {
  events_.size = 0;
  encoding_ == encoding::evt2 ? fill(evt2{}, threads) : fill(evt3{}, threads);
  const auto [t, x, y, p] = events_.columns;
  return {column_reader(t), column_reader(x), column_reader(y), column_reader(p), events_.size};
}

/// A thread is worth waking for about half a share.
std::size_t word_decoder::useful_threads() const {
  const std::size_t num_words =
      words_.size() / (encoding_ == encoding::evt2 ? sizeof(evt2::word) : sizeof(evt3::word));
  return std::clamp<std::size_t>(num_words / (share_capacity_ / 2), 1, shared_.pool.size());
}

template <class Format>
void word_decoder::fill(Format format, std::size_t threads) {
  if (threads > 1) {
    fill_together(format, divide<Format>(threads));
    if (events_.size > 0) return;
  }
  event_buffer alone{events_.columns, std::min(share_capacity_, lone_capacity)};
  alone.fill(format, words_, state_);
  events_.size = alone.size;
}

/// Equal shares, which leave a margin if the stream stays as dense as it was, and which divide all
/// the input evenly, so that no scrap is left for a round of its own.
template <class Format>
std::span<word_decoder::share<Format>> word_decoder::divide(std::size_t threads) {
  constexpr std::size_t word_size = sizeof(typename Format::word);
  const auto longest = static_cast<std::size_t>(0.8 * static_cast<double>(share_capacity_) /
                                                std::max(events_per_word_, 0.25));
  const std::size_t num_words = words_.size() / word_size;
  const std::size_t rounds = (num_words + threads * longest - 1) / (threads * longest);
  const auto edge = [&](std::size_t i) { return num_words / rounds * i / threads * word_size; };

  const std::span shares(static_cast<share<Format>*>(shares_), threads);
  for (std::size_t i = 0; i < threads; ++i) {
    std::construct_at(&shares[i], share<Format>{words_.subspan(edge(i), edge(i + 1) - edge(i))});
  }
  return shares;
}

/// Summarises, scans, and decodes as many shares as are sure of their places. That may be none.
template <class Format>
void word_decoder::fill_together(Format format, std::span<share<Format>> shares) {
  shared_.pool.run(shares.size(), shares.size(), [&](std::size_t i) {
    shares[i].summary = summarise_words(format, shares[i].words);
  });
  const std::size_t last_words = shares.back().words.size() / sizeof(typename Format::word);
  events_per_word_ = static_cast<double>(shares.back().summary.events) /
                     static_cast<double>(std::max<std::size_t>(last_words, 1));

  std::size_t num_placed = 0;
  for (share<Format>& next : shares) {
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
    share<Format>& mine = shares[i];
    decode_words(format, mine.words, mine.state, events_.columns.from(mine.first_event));
  });
  for (const share<Format>& done : shares.first(num_placed)) {
    add_tally(state_.tally, done.state.tally);
  }
}

}  // namespace densefold::detail::cpu
