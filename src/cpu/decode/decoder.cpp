// The public `events::decoder`, built on the kernels of this folder.

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "base/host_memory.hpp"
#include "cpu/decode/word_decoder.hpp"
#include "densefold/events/decoder.hpp"
#include "dispatch/operations/event_math.hpp"
#include "dispatch/raw_packets.hpp"

namespace densefold::events {

using namespace densefold::detail;
using cpu::event_buffer;
using cpu::word_bytes;

namespace {

template <class Format>
std::size_t bytes_before_trigger(word_bytes words) {
  using word = typename Format::word;
  const auto is_trigger = [&](std::size_t offset) {
    return Format::type_of(load_unaligned<word>(&words[offset])) == Format::trigger;
  };
  // A loop with no early exit is vectorised.
  constexpr std::size_t stride = 256;
  std::size_t at = 0;
  for (; at + stride <= words.size(); at += stride) {
    word found = 0;
    for (std::size_t i = 0; i < stride; i += sizeof(word)) found |= word{is_trigger(at + i)};
    if (found != 0) break;
  }
  while (at < words.size() && !is_trigger(at)) at += sizeof(word);
  return at;
}

}  // namespace

class decoder::state {
 public:
  explicit state(raw_format format) : format_(format) { grow(min_capacity); }

  /// Decodes after what `events` holds, and calls `make_room()` whenever that is too full to go on.
  template <class MakeRoom>
  void decode(bytes_view packet, std::vector<trigger>* triggers, const MakeRoom& make_room) {
    const word_bytes bytes(static_cast<const std::byte*>(packet.data), packet.size);
    format_ == raw_format::evt2 ? decode(evt2{}, bytes, triggers, make_room)
                                : decode(evt3{}, bytes, triggers, make_room);
  }

  view decode_whole(bytes_view packet, std::vector<trigger>* triggers) {
    events.size = 0;
    decode(packet, triggers, [&] { grow(2 * events.capacity); });
    const auto [t, x, y, p] = events.columns;
    const std::size_t size = events.size;
    return from_columns(std::span(t, size), std::span(x, size), std::span(y, size),
                        std::span(p, size));
  }

  void grow(std::size_t capacity) {
    storage memory = allocate_host(event_buffer::bytes_for(capacity));
    event_buffer larger = event_buffer::in(memory.data(), capacity);
    larger.size = events.size;
    std::copy_n(events.columns.t, events.size, larger.columns.t);
    std::copy_n(events.columns.x, events.size, larger.columns.x);
    std::copy_n(events.columns.y, events.size, larger.columns.y);
    std::copy_n(events.columns.p, events.size, larger.columns.p);
    events = larger;
    memory_ = std::move(memory);
  }

  std::optional<std::int64_t> clock() const {
    return format_ == raw_format::evt2 ? clock_of<evt2>(words) : clock_of<evt3>(words);
  }

  void reset() {
    words = {};
    joiner_ = {};
  }

  raw_format format() const { return format_; }

  event_buffer events;
  evt_state words;

 private:
  static constexpr std::size_t min_capacity = 1 << 16;

  template <class Format, class MakeRoom>
  void decode(Format format, word_bytes bytes, std::vector<trigger>* triggers,
              const MakeRoom& make_room) {
    constexpr std::size_t word_size = sizeof(typename Format::word);
    for (word_bytes run : joiner_.split(bytes, word_size)) {
      while (!run.empty()) {
        // The kernels only count triggers, so they stop at each one whose time is wanted.
        const std::size_t size = triggers ? bytes_before_trigger<Format>(run) : run.size();
        word_bytes part = run.first(size);
        for (events.fill(format, part, words); !part.empty(); events.fill(format, part, words)) {
          make_room();
        }
        if (triggers == nullptr || size == run.size()) break;
        const auto word = load_unaligned<typename Format::word>(&run[size]);
        Format::decode(words, word, [](auto...) {});
        if (words.has_high) triggers->push_back(Format::trigger_of(words, word));
        run = run.subspan(size + word_size);
      }
    }
  }

  raw_format format_;
  storage memory_;
  word_joiner joiner_;
};

decoder::decoder(raw_format format) : state_(std::make_unique<state>(format)) {}
decoder::decoder(decoder&&) noexcept = default;
decoder& decoder::operator=(decoder&&) noexcept = default;
decoder::~decoder() = default;

view decoder::decode(bytes_view packet) {
  detail::check_packet("decoder", packet);
  return state_->decode_whole(packet, nullptr);
}

view decoder::decode(bytes_view packet, std::vector<trigger>& triggers) {
  detail::check_packet("decoder", packet);
  return state_->decode_whole(packet, &triggers);
}

void decoder::decode_into(bytes_view packet, table& events) {
  detail::check_packet("decoder", packet);
  detail::require_equal_sizes(events.t.size(), events.x.size(), events.y.size(), events.p.size());
  event_buffer& block = state_->events;
  block.size = 0;
  // A std::vector writes every element as it grows, so copying blocks into it costs no more than
  // decoding in place would.
  const auto move_block = [&] {
    const auto [t, x, y, p] = block.columns;
    const std::size_t size = std::exchange(block.size, 0);
    events.t.insert(events.t.end(), t, t + size);
    events.x.insert(events.x.end(), x, x + size);
    events.y.insert(events.y.end(), y, y + size);
    events.p.insert(events.p.end(), p, p + size);
  };
  state_->decode(packet, nullptr, move_block);
  move_block();
}

raw_tally decoder::tally() const { return state_->words.tally; }

std::optional<std::int64_t> decoder::camera_time_us() const { return state_->clock(); }

void decoder::reset() { state_->reset(); }

}  // namespace densefold::events

namespace densefold::detail {

evt_state& decoder_access::state_of(const events::decoder& decoder) {
  return decoder.state_->words;
}

std::optional<time_bounds> decoder_access::skim(events::decoder& decoder, bytes_view words) {
  const cpu::word_bytes bytes(static_cast<const std::byte*>(words.data), words.size);
  if (bytes.empty()) return std::nullopt;
  return decoder.state_->format() == events::raw_format::evt2
             ? cpu::skim_words(evt2{}, bytes, state_of(decoder))
             : cpu::skim_words(evt3{}, bytes, state_of(decoder));
}

}  // namespace densefold::detail
