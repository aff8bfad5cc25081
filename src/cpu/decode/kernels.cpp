#include "cpu/decode/kernels.hpp"

#include "core/event_math.hpp"

namespace densefold::detail::cpu {
namespace {

template <class Format>
std::size_t decode(word_bytes words, evt_state& state, event_columns out) {
  using word = typename Format::word;
  std::size_t count = 0;
  for (std::size_t at = 0; at < words.size(); at += sizeof(word)) {
    Format::decode(state, load_unaligned<word>(&words[at]), [&](auto t, auto x, auto y, auto p) {
      out.t[count] = t;
      out.x[count] = x;
      out.y[count] = y;
      out.p[count++] = p;
    });
  }
  return count;
}

template <class Format>
evt_summary<Format> summarise(word_bytes words) {
  using word = typename Format::word;
  evt_summary<Format> all;
  for (std::size_t at = 0; at < words.size(); at += sizeof(word)) {
    all = all.then(all.of(load_unaligned<word>(&words[at])));
  }
  return all;
}

}  // namespace

std::size_t decode_words(evt2, word_bytes words, evt_state& state, event_columns out) {
  return decode<evt2>(words, state, out);
}
std::size_t decode_words(evt3, word_bytes words, evt_state& state, event_columns out) {
  return decode<evt3>(words, state, out);
}
evt_summary<evt2> summarise_words(evt2, word_bytes words) { return summarise<evt2>(words); }
evt_summary<evt3> summarise_words(evt3, word_bytes words) { return summarise<evt3>(words); }

}  // namespace densefold::detail::cpu
