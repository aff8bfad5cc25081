#pragma once

#include <cstddef>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/decode/event_buffer.hpp"
#include "cpu/resources.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/event_math.hpp"
#include "dispatch/operations/evt_words.hpp"

namespace densefold::detail::cpu {

/// Turns the raw words that an engine is pushed into events, a cacheful at a time. Long inputs are
/// shared among the pool's threads; short ones stay on the caller's.
class word_decoder {
 public:
  explicit word_decoder(resources& shared) : shared_(shared) {}

  /// Starts a stream, and forgets any input that is left.
  void begin();

  /// Takes the stream's next words, in a raw encoding. They stay valid until they are used up.
  void attach(const input& in);

  /// The next events, as plain columns that are valid until the next call. There are none only when
  /// the input is used up. It may use the pool, so it must not be called from a task.
  event_reader next() { return next_on(useful_threads()); }
  /// The same on the calling thread, which may be in a task.
  event_reader next_alone() { return next_on(1); }

  /// After the words of all the events given so far; of all the input, once that is used up.
  const evt_state& state() const { return state_; }

 private:
  template <class Format>
  struct share;

  std::size_t useful_threads() const;
  event_reader next_on(std::size_t threads);
  template <class Format>
  void fill(Format format, std::size_t threads);
  template <class Format>
  std::span<share<Format>> divide(std::size_t threads);
  template <class Format>
  void fill_together(Format format, std::span<share<Format>> shares);

  resources& shared_;
  host_scratch event_scratch_;
  host_scratch share_scratch_;
  event_buffer events_;
  void* shares_ = nullptr;
  std::size_t share_capacity_ = 0;  ///< In events.
  double events_per_word_ = 1;      ///< Lately.
  evt_state state_;
  encoding encoding_ = encoding::evt3;
  word_bytes words_;  ///< Those not yet decoded.
};

}  // namespace densefold::detail::cpu
