#include "cpu/decode/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/decode/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/decode/evt2-inl.hpp"
#include "cpu/decode/evt3-inl.hpp"
#include "cpu/decode/summaries-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

template <class Format>
std::size_t decode_all(word_bytes words, evt_state& state, event_columns out) {
  using word = typename Format::word;
  evt_state now = state;  // Stores of polarities may alias anything that is not local.
  std::size_t count = 0;
  for (std::size_t at = 0; at < words.size(); at += sizeof(word)) {
    count += decode_word<Format>(load_unaligned<word>(&words[at]), now, out.from(count));
  }
  state = now;
  return count;
}

template <class Format>
evt_summary<Format> summarise_all(word_bytes words) {
  using word = typename Format::word;
  evt_summary<Format> all;
  for (std::size_t at = 0; at < words.size(); at += sizeof(word)) {
    all = all.then(all.of(load_unaligned<word>(&words[at])));
  }
  return all;
}

template <class Format>
std::optional<time_bounds> skim_all(word_bytes /*words*/, evt_state& /*state*/) {
  return std::nullopt;
}

#else

/// `decode_run` handles the common words. The word that ends a run goes to `decode_word`, which
/// handles any word.
template <class Format>
std::size_t decode_all(word_bytes bytes, evt_state& state, event_columns out) {
  const padded_words<Format> words(bytes);
  std::size_t count = 0;
  for (std::size_t at = 0; at < words.size();) {
    // Damaged data could end a run at every word, and each has a cost.
    const std::size_t next_try = at + block_words;
    count += decode_run(words, at, state, out.from(count));
    for (const std::size_t end = std::min(std::max(at + 1, next_try), words.size()); at < end;
         ++at) {
      count += decode_word<Format>(words[at], state, out.from(count));
    }
  }
  return count;
}

template <class Format>
evt_summary<Format> summarise_all(word_bytes bytes) {
  const padded_words<Format> words(bytes);
  return summarise(words, follow_highs(words));
}

template <class Format>
std::optional<time_bounds> skim_all(word_bytes bytes, evt_state& state) {
  return skim(padded_words<Format>(bytes), state);
}

#endif

std::size_t decode_evt2(word_bytes words, evt_state& state, event_columns out) {
  return decode_all<evt2>(words, state, out);
}
std::size_t decode_evt3(word_bytes words, evt_state& state, event_columns out) {
  return decode_all<evt3>(words, state, out);
}
evt_summary<evt2> summarise_evt2(word_bytes words) { return summarise_all<evt2>(words); }
evt_summary<evt3> summarise_evt3(word_bytes words) { return summarise_all<evt3>(words); }
std::optional<time_bounds> skim_evt2(word_bytes words, evt_state& state) {
  return skim_all<evt2>(words, state);
}
std::optional<time_bounds> skim_evt3(word_bytes words, evt_state& state) {
  return skim_all<evt3>(words, state);
}

}  // namespace densefold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace densefold::detail::cpu {

HWY_EXPORT(decode_evt2);
HWY_EXPORT(decode_evt3);
HWY_EXPORT(summarise_evt2);
HWY_EXPORT(summarise_evt3);
HWY_EXPORT(skim_evt2);
HWY_EXPORT(skim_evt3);

std::size_t decode_words(evt2, word_bytes words, evt_state& state, event_columns out) {
  return HWY_DYNAMIC_DISPATCH(decode_evt2)(words, state, out);
}

std::size_t decode_words(evt3, word_bytes words, evt_state& state, event_columns out) {
  return HWY_DYNAMIC_DISPATCH(decode_evt3)(words, state, out);
}

evt_summary<evt2> summarise_words(evt2, word_bytes words) {
  return HWY_DYNAMIC_DISPATCH(summarise_evt2)(words);
}

evt_summary<evt3> summarise_words(evt3, word_bytes words) {
  return HWY_DYNAMIC_DISPATCH(summarise_evt3)(words);
}

std::optional<time_bounds> skim_words(evt2, word_bytes words, evt_state& state) {
  return HWY_DYNAMIC_DISPATCH(skim_evt2)(words, state);
}

std::optional<time_bounds> skim_words(evt3, word_bytes words, evt_state& state) {
  return HWY_DYNAMIC_DISPATCH(skim_evt3)(words, state);
}

}  // namespace densefold::detail::cpu
#endif
