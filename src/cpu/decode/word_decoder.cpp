#include "cpu/decode/word_decoder.hpp"

#include <algorithm>

namespace densefold::detail::cpu {
namespace {

constexpr std::size_t default_capacity = 1 << 15;
constexpr std::size_t min_capacity = 2 * evt3::max_events_per_word;

template <class T>
field_reader reader_of(const T* values) {
  return {reinterpret_cast<const std::byte*>(values), sizeof(T), dtype_of<T>()};
}

}  // namespace

void word_decoder::begin() {
  state_ = {};
  words_ = {};
  events_ = {};
}

void word_decoder::attach(const input& in) {
  encoding_ = in.encoding;
  words_ = in.parts[0].as<const std::byte>();
  if (events_.capacity > 0) return;
  const std::size_t chosen = shared_.options.chunk_events;
  const std::size_t capacity =
      chosen != 0 ? std::clamp(chosen, min_capacity, default_capacity) : default_capacity;
  events_ = event_buffer::in(
      event_scratch_.reserve<std::byte>(event_buffer::bytes_for(capacity), shared_.costs),
      capacity);
}

event_reader word_decoder::next() {
  events_.size = 0;
  encoding_ == encoding::evt2 ? fill(evt2{}) : fill(evt3{});
  const auto [t, x, y, p] = events_.columns;
  return {reader_of(t), reader_of(x), reader_of(y), reader_of(p), events_.size};
}

template <class Format>
void word_decoder::fill(Format format) {
  events_.fill(format, words_, state_);
}

}  // namespace densefold::detail::cpu
