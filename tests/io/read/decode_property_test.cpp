// The kernels, the public decoder and the threaded one, on every instruction set, against the
// definition in dispatch/operations/evt_words.hpp.

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <functional>
#include <random>

#include "cpu/decode/word_decoder.hpp"
#include "densefold/events/decoder.hpp"
#include "densefold/io/reader.hpp"
#include "io/files.hpp"
#include "io/write/evt_encoder.hpp"
#include "scene/scene.hpp"
#include "support/allocation_counter.hpp"
#include "support/data.hpp"
#include "support/guarded_bytes.hpp"

namespace densefold::test {
namespace {

using detail::evt_state;
using detail::cpu::word_bytes;
using events::raw_format;

word_bytes as_words(std::string_view bytes) { return std::as_bytes(std::span(bytes)); }

/// Calls `action` with `detail::evt2` or `detail::evt3`.
template <class Action>
auto with_format(raw_format format, const Action& action) {
  return format == raw_format::evt2 ? action(detail::evt2{}) : action(detail::evt3{});
}

struct word_stream {
  word_stream(std::string label, raw_format encoding, std::string words)
      : name(std::move(label)), format(encoding), bytes(std::move(words)) {
    define(bytes, state, events);
  }

  void define(std::string_view words, evt_state& now, events::table& out) const {
    with_format(format, [&]<class Format>(Format) {
      for (std::size_t at = 0; at < words.size(); at += word_size()) {
        Format::decode(now, detail::load_unaligned<typename Format::word>(&as_words(words)[at]),
                       [&](auto t, auto x, auto y, auto p) { out.push_back(t, x, y, p); });
      }
    });
  }

  std::size_t word_size() const { return format == raw_format::evt2 ? 4 : 2; }

  /// Pieces of all sizes, from nothing to tens of thousands of `unit` bytes.
  std::vector<std::string_view> cut(std::size_t unit, unsigned seed) const {
    std::mt19937 random(seed);
    std::vector<std::string_view> pieces;
    for (std::string_view rest = bytes; !rest.empty(); rest.remove_prefix(pieces.back().size())) {
      const std::size_t limit = std::size_t{2} << random() % (bytes.size() > 200'000 ? 18 : 13);
      pieces.push_back(rest.substr(0, random() % limit * unit));
    }
    return pieces;
  }

  std::string name;
  raw_format format;
  std::string bytes;
  events::table events;  ///< By the definition.
  evt_state state;
};

/// How often each kind of word comes, whatever its payload.
struct word_mix {
  const char* name;
  double any, single, row, low, same_high, next_high, any_high, base, group, vector, trigger;
};

constexpr word_mix word_mixes[] = {
    {"noise", 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0},
    {"camera", 1, 3000, 900, 200, 30, 2, 0.2, 150, 150, 5, 5},
    {"sparse", 0, 1, 1, 1, 30, 10, 0.1, 0.1, 0.1, 0, 0.1},
    {"vectors", 0.01, 1, 1, 1, 0.1, 0.01, 0.01, 10, 100, 20, 0.1},
    {"late time", 0, 3000, 900, 200, 0, 0, 1, 150, 150, 5, 5},
    {"late row and base", 0, 3000, 1, 1, 30, 2, 0.2, 1, 50, 5, 5},
    {"runaway", 0, 1, 1, 1, 1, 0.01, 0, 0.01, 100, 20, 0},
};

/// With an even seed the stream starts in order; with an odd one, its groups are full.
std::string mixed_words(raw_format format, const word_mix& mix, unsigned seed) {
  std::mt19937 random(seed);
  std::discrete_distribution<int> kinds({mix.any, mix.single, mix.row, mix.low, mix.same_high,
                                         mix.next_high, mix.any_high, mix.base, mix.group,
                                         mix.vector, mix.trigger});
  std::vector<std::uint32_t> wide;
  std::vector<std::uint16_t> narrow;
  const auto put = [&](std::uint32_t type, std::uint32_t payload) {
    // EVT2 has no rows or vectors, so those become events.
    const bool is_event = type < 8 && mix.any != 1;
    wide.push_back((is_event || type == 2 ? random() % 2 : type) << 28 | (payload & 0xFFFFFFF));
    narrow.push_back(type << 12 | (payload & 0xFFF));
  };
  std::uint32_t high = -3;  // The clock is about to wrap.
  if (seed % 2 == 0) {
    for (const std::uint32_t type : {8, 0, 3}) put(type, type == 8 ? high : 5);
  }
  while (narrow.size() < 12'000) {
    switch (kinds(random)) {
      case 0: put(random() % 16, random()); break;
      case 1: put(2, random()); break;
      case 2: put(0, random()); break;
      case 3: put(6, random()); break;
      case 4: put(8, high); break;
      case 5: put(8, ++high); break;
      case 6: put(8, high = random()); break;
      case 7: put(3, random()); break;
      case 8:
        for (const std::uint32_t type : {4, 4, 5}) put(type, seed % 2 == 0 ? random() : ~0U);
        break;
      case 9: put(4 + random() % 2, random()); break;
      default: put(0xA, random()); break;
    }
  }
  return format == raw_format::evt2 ? evt2(wide) : evt3(narrow);
}

std::string scene_words(raw_format format, events::sensor_size sensor, std::int64_t duration_us) {
  events::table events = scene::generate({sensor, 30'000, duration_us});
  for (std::int64_t& time : events.t) time += (std::int64_t{1} << 34) - duration_us / 2;
  return detail::evt_encoder(format).encode(events);
}

const std::vector<word_stream>& word_streams() {
  static const std::vector<word_stream> all = [] {
    std::vector<word_stream> streams;
    for (const raw_format format : {raw_format::evt2, raw_format::evt3}) {
      const std::string prefix = format == raw_format::evt2 ? "evt2 " : "evt3 ";
      for (const word_mix& mix : word_mixes) {
        for (const unsigned seed : {1, 2}) {
          streams.emplace_back(prefix + mix.name + " " + std::to_string(seed), format,
                               mixed_words(format, mix, seed));
        }
      }
      streams.emplace_back(prefix + "scene", format, scene_words(format, {2048, 720}, 100'000));
      streams.emplace_back(prefix + "dense scene", format, scene_words(format, {64, 2}, 700));
    }
    return streams;
  }();
  return all;
}

::testing::AssertionResult same_events(const events::table& got, const events::table& expected) {
  for (std::size_t i = 0; i < std::min(got.size(), expected.size()); ++i) {
    const auto row = [i](const events::table& of) {
      return std::array<std::int64_t, 4>{of.t[i], of.x[i], of.y[i], of.p[i]};
    };
    if (row(got) == row(expected)) continue;
    return ::testing::AssertionFailure()
           << "event " << i << " is " << ::testing::PrintToString(row(got)) << ", not "
           << ::testing::PrintToString(row(expected));
  }
  if (got.size() == expected.size()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << got.size() << " events, not " << expected.size();
}

/// A word_decoder with threads of its own.
struct threaded_decoder {
  explicit threaded_decoder(context_options chosen) : options(std::move(chosen)) {
    decoder.begin();
  }

  void push(raw_format format, std::string_view words,
            const std::function<void(const detail::event_reader&)>& take) {
    const detail::buffer part = detail::to_read(words.data(), words.size());
    decoder.attach(
        {{&part, 1}, format == raw_format::evt2 ? detail::encoding::evt2 : detail::encoding::evt3});
    for (auto block = decoder.next(); block.count > 0; block = decoder.next()) take(block);
  }

  context_options options;
  call_costs costs;
  detail::cpu::resources shared{
      {options, costs,
       detail::thread_pool(detail::thread_count(options.threads)).counted_in(&costs)}};
  detail::cpu::word_decoder decoder{shared};
};

/// Each piece is a heap block of its own, so that a sanitizer sees any read past it.
void expect_kernels_to_agree(const word_stream& stream) {
  evt_state expected_state;
  for (const std::string_view piece : stream.cut(stream.word_size(), 1)) {
    std::vector<std::byte> copy(1 + piece.size());
    std::ranges::copy(as_words(piece), copy.begin() + 1);
    const word_bytes words = word_bytes(copy).subspan(1);
    evt_state state = expected_state;
    events::table expected;
    stream.define(piece, expected_state, expected);

    const std::size_t size = expected.size();
    guarded_bytes t(8 * size), x(2 * size, 2), y(2 * size, 6), p(size, 1);
    const detail::event_columns out{reinterpret_cast<std::int64_t*>(t.bytes().data()),
                                    reinterpret_cast<std::uint16_t*>(x.bytes().data()),
                                    reinterpret_cast<std::uint16_t*>(y.bytes().data()),
                                    reinterpret_cast<std::int8_t*>(p.bytes().data())};
    with_format(stream.format, [&]<class Format>(Format format) {
      const auto summary = detail::cpu::summarise_words(format, words);
      detail::evt_summary<Format> joined;
      for (std::size_t at = 0; at < words.size(); at += stream.word_size()) {
        joined = joined.then(joined.of(detail::load_unaligned<typename Format::word>(&words[at])));
      }
      EXPECT_TRUE(summary == joined);
      evt_state foreseen = summary.after(state);
      foreseen.tally = expected_state.tally;
      EXPECT_TRUE(foreseen == expected_state);
      EXPECT_TRUE(!summary.places_all(state) || summary.events == size);
      EXPECT_EQ(detail::cpu::decode_words(format, words, state, out), size);
    });
    ASSERT_TRUE(state == expected_state);
    ASSERT_TRUE(same_events({{out.t, out.t + size},
                             {out.x, out.x + size},
                             {out.y, out.y + size},
                             {out.p, out.p + size}},
                            expected));
  }
}

void expect_packets_to_agree(const word_stream& stream) {
  events::decoder decoder(stream.format);
  events::table got;
  for (const std::string_view packet : stream.cut(1, 2)) {
    if (packet.size() % 2 == 0) {
      decoder.decode_into({packet.data(), packet.size()}, got);
      continue;
    }
    const events::view block = decoder.decode({packet.data(), packet.size()});
    const auto append = [&]<class T>(std::vector<T>& values, const events::column& more) {
      values.insert(values.end(), static_cast<const T*>(more.data),
                    static_cast<const T*>(more.data) + block.size);
    };
    append(got.t, block.t);
    append(got.x, block.x);
    append(got.y, block.y);
    append(got.p, block.p);
  }
  EXPECT_TRUE(same_events(got, stream.events));
  EXPECT_EQ(decoder.tally(), stream.state.tally);
}

void expect_threads_to_agree(const word_stream& stream, const context_options& options) {
  SCOPED_TRACE(::testing::Message() << options.threads << " threads");
  threaded_decoder threaded(options);
  events::table got;
  for (const std::string_view piece : stream.cut(stream.word_size(), options.threads)) {
    threaded.push(stream.format, piece, [&](const detail::event_reader& block) {
      for (std::size_t i = 0; i < block.count; ++i) {
        got.push_back(block.t[i], block.x[i], block.y[i], block.p[i]);
      }
    });
  }
  EXPECT_TRUE(same_events(got, stream.events));
  EXPECT_TRUE(threaded.decoder.state() == stream.state);
  EXPECT_EQ(threaded.costs.launches > 0, options.threads > 1);
}

class decoding : public ::testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(on, decoding, ::testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST_P(decoding, follows_the_definition_on_made_up_streams) {
  for (const word_stream& stream : word_streams()) {
    SCOPED_TRACE(stream.name);
    expect_kernels_to_agree(stream);
    expect_packets_to_agree(stream);
    expect_threads_to_agree(stream, {.threads = 1, .chunk_events = 1});
    expect_threads_to_agree(stream, {.threads = 2, .chunk_events = 1000});
    expect_threads_to_agree(stream, {.threads = 5, .chunk_events = 400});
  }
}

TEST_P(decoding, follows_the_definition_on_real_recordings) {
  for (const std::string name : {"gen41_dense.evt3.raw", "vga_triggers.evt3.raw",
                                 "derived/gen41_wrap.evt3.raw", "derived/gen3_wrap.evt2.raw"}) {
    SCOPED_TRACE(name);
    if (!has_data("recordings/" + name)) return;
    io::reader file(data_path("recordings/" + name));
    const auto [format, words] = file.next_raw(400'000);
    const word_stream stream(name, format, {static_cast<const char*>(words.data), words.size});
    expect_kernels_to_agree(stream);
    expect_packets_to_agree(stream);
    expect_threads_to_agree(stream, {.threads = 3, .chunk_events = 20'000});
  }
}

TEST(made_up_streams, hold_every_kind_of_trouble) {
  for (const raw_format format : {raw_format::evt2, raw_format::evt3}) {
    const auto some = [&](bool (*test)(const evt_state&)) {
      return std::ranges::any_of(word_streams(), [&](const word_stream& stream) {
        return stream.format == format && test(stream.state);
      });
    };
    EXPECT_TRUE(some([](const evt_state& end) { return end.tally.triggers > 0; }));
    EXPECT_TRUE(some([](const evt_state& end) { return end.tally.unplaced_events > 1000; }));
    EXPECT_TRUE(some([](const evt_state& end) { return end.tally.clock_setbacks > 0; }));
    EXPECT_EQ(some([](const evt_state& end) { return end.tally.runaway_events > 0; }),
              format == raw_format::evt3);
  }
}

TEST(word_decoder, wakes_threads_only_for_long_inputs_and_allocates_nothing_when_warm) {
  const std::string words =
      detail::evt_encoder(raw_format::evt3).encode(scene::generate({.count = 200'000}));
  threaded_decoder threaded({.threads = 2});
  std::size_t count = 0;
  const std::function tally = [&](const detail::event_reader& block) { count += block.count; };
  threaded.push(raw_format::evt3, std::string_view(words).substr(0, 1 << 16), tally);
  EXPECT_EQ(threaded.costs.launches, 0U);
  threaded.push(raw_format::evt3, std::string_view(words).substr(1 << 16), tally);
  EXPECT_GT(threaded.costs.launches, 0U);

  const std::function again = [&] {
    threaded.decoder.begin();
    threaded.push(raw_format::evt3, words, tally);
  };
  again();
  EXPECT_EQ(count_heap_allocations(again), 0U);
  EXPECT_EQ(count, 3 * 200'000U);
}

TEST(decoder, allocates_nothing_when_warm) {
  const word_stream& stream = word_streams().back();
  events::decoder decoder(stream.format);
  const std::function decode = [&] {
    decoder.reset();
    EXPECT_EQ(decoder.decode({stream.bytes.data(), stream.bytes.size()}).size, 30'000U);
  };
  decode();
  EXPECT_EQ(count_heap_allocations(decode), 0U);
}

}  // namespace
}  // namespace densefold::test
