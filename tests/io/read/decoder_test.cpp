#include <gtest/gtest.h>

#include <random>

#include "densefold/events/decoder.hpp"
#include "io/event_rows.hpp"
#include "io/files.hpp"

namespace densefold::test {
namespace {

using events::raw_format;
using events::raw_tally;

struct decoded {
  event_rows rows;
  raw_tally tally;
};

decoded decode_all(raw_format format, std::string_view words) {
  events::decoder decoder(format);
  events::table events;
  decoder.decode_into({words.data(), words.size()}, events);
  return {rows_of(events), decoder.tally()};
}

decoded decode2(const std::vector<std::uint32_t>& words) {
  return decode_all(raw_format::evt2, evt2(words));
}
decoded decode3(const std::vector<std::uint16_t>& words) {
  return decode_all(raw_format::evt3, evt3(words));
}

// The first seven are inputs that other readers are reported to have got wrong.

TEST(evt3, time_low_never_carries) {
  EXPECT_EQ(decode3({0x8000, 0x6FFF, 0x0001, 0x2002, 0x8001, 0x6000, 0x2003, 0x6005, 0x2004, 0x6003,
                     0x2005})
                .rows,
            (event_rows{{4095, 2, 1, 0}, {4096, 3, 1, 0}, {4101, 4, 1, 0}, {4099, 5, 1, 0}}));
}

TEST(evt3, goes_on_after_a_trigger) {
  const decoded got = decode3({0x8000, 0x6005, 0xA001, 0x0001, 0x2002});
  EXPECT_EQ(got.rows, (event_rows{{5, 2, 1, 0}}));
  EXPECT_EQ(got.tally, raw_tally{.triggers = 1});
}

TEST(evt3, skips_other_words_by_type_and_not_by_count) {
  EXPECT_EQ(decode3({0x8000, 0xE019, 0xF001, 0xF000, 0x7000, 0xE019, 0xF001, 0xF000, 0x8001, 0x6002,
                     0x0001, 0x2002})
                .rows,
            (event_rows{{4098, 2, 1, 0}}));
}

TEST(evt3, times_are_not_shifted) {
  EXPECT_EQ(decode3({0x8623, 0x68F0, 0x01DF, 0x2290}).rows, (event_rows{{6437104, 656, 479, 0}}));
}

TEST(evt2, skips_and_counts_events_before_the_first_time) {
  const decoded got = decode2({0x10400801, 0x83000000, 0x10801002});
  EXPECT_EQ(got.rows, (event_rows{{3221225474, 2, 2, 1}}));
  EXPECT_EQ(got.tally, raw_tally{.unplaced_events = 1});
}

TEST(evt3, time_goes_on_past_a_wrap) {
  EXPECT_EQ(decode3({0x8FFF, 0x6FFF, 0x0001, 0x2002, 0x8000, 0x6001, 0x2003}).rows,
            (event_rows{{16777215, 2, 1, 0}, {16777217, 3, 1, 0}}));
}

TEST(evt2, has_x_above_y) {
  EXPECT_EQ(decode2({0x80000001, 0x1153F807}).rows, (event_rows{{69, 639, 7, 1}}));
}

TEST(evt2, wraps_on_a_fall_of_half_the_range) {
  EXPECT_EQ(decode2({0x88000000, 0x80000000, 0x00400000}).rows,
            (event_rows{{(1LL << 34) + 1, 0, 0, 0}}));
  const decoded less = decode2({0x87FFFFFF, 0x80000000, 0x00400000});
  EXPECT_EQ(less.rows, (event_rows{{1, 0, 0, 0}}));
  EXPECT_EQ(less.tally, raw_tally{.clock_setbacks = 1});
}

TEST(evt2, counts_triggers_and_skips_other_words) {
  const decoded got =
      decode2({0xA0000001, 0x80000000, 0xA0000601, 0xE0000001, 0xF1234567, 0xD0000000, 0x10000801});
  EXPECT_EQ(got.rows, (event_rows{{0, 1, 1, 1}}));
  EXPECT_EQ(got.tally, raw_tally{.triggers = 1});
}

TEST(evt3, wraps_on_a_fall_of_half_the_range) {
  EXPECT_EQ(decode3({0x8800, 0x8000, 0x8FFF, 0x8001, 0x0000, 0x2000}).rows,
            (event_rows{{(2 << 24) + 4096, 0, 0, 0}}));
  const decoded less = decode3({0x87FF, 0x8000, 0x0000, 0x2000});
  EXPECT_EQ(less.rows, (event_rows{{0, 0, 0, 0}}));
  EXPECT_EQ(less.tally, raw_tally{.clock_setbacks = 1});
}

TEST(evt3, only_a_new_time_high_clears_time_low) {
  EXPECT_EQ(decode3({0x8001, 0x6007, 0x0000, 0x8001, 0x2001, 0x8002, 0x2002}).rows,
            (event_rows{{4103, 1, 0, 0}, {8192, 2, 0, 0}}));
}

TEST(evt3, vectors_advance_their_base_and_keep_their_polarity) {
  // The row has its flag set; an empty mask; a single event between vectors; unused bits in VECT_8.
  EXPECT_EQ(decode3({0x8000, 0x0803, 0x3820, 0x4801, 0x4000, 0x2007, 0x5F80, 0x4001}).rows,
            (event_rows{{0, 32, 3, 1}, {0, 43, 3, 1}, {0, 7, 3, 0}, {0, 63, 3, 1}, {0, 64, 3, 1}}));
}

TEST(evt3, words_before_the_first_time_leave_no_trace) {
  const decoded got = decode3({0x6005, 0x0009, 0x3010, 0x2001, 0xA001, 0x8000,  // No time yet,
                               0x2002, 0x0001,                                  // no row,
                               0x4003, 0x2003});                                // and no base.
  EXPECT_EQ(got.rows, (event_rows{{0, 3, 1, 0}}));
  EXPECT_EQ(got.tally, raw_tally{.unplaced_events = 4});
}

TEST(evt3, a_runaway_base_does_not_wrap_into_the_sensor) {
  std::vector<std::uint16_t> words{0x8000, 0x0001, 0x3000};
  words.insert(words.end(), 65532 / 12, 0x4000);
  words.insert(words.end(), {0x4011, 0x5001, 0x3002, 0x4001});
  const decoded got = decode3(words);
  EXPECT_EQ(got.rows,
            (event_rows{{0, 65532, 1, 0}, {0, 65535, 1, 0}, {0, 65535, 1, 0}, {0, 2, 1, 0}}));
  EXPECT_EQ(got.tally, raw_tally{.runaway_events = 2});
}

void expect_cuts_to_change_nothing(raw_format format) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::string bytes(1201, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string_view words = std::string_view(bytes).substr(1);  // Unaligned, as in files.
    const decoded whole = decode_all(format, words);
    ASSERT_FALSE(whole.rows.empty());

    events::decoder decoder(format);
    for (const std::size_t longest : {1, 7, 300}) {
      events::table events;
      for (std::size_t at = 0, size = 0; at < words.size(); at += size) {
        size = std::min(random() % (longest + 1), words.size() - at);
        decoder.decode_into({&words[at], size}, events);
      }
      ASSERT_EQ(rows_of(events), whole.rows);
      ASSERT_EQ(decoder.tally(), whole.tally);
      decoder.decode({words.data(), 1});  // Part of a word, for `reset` to forget.
      decoder.reset();
    }
  }
}

TEST(evt2, random_words_may_be_cut_anywhere) { expect_cuts_to_change_nothing(raw_format::evt2); }
TEST(evt3, random_words_may_be_cut_anywhere) { expect_cuts_to_change_nothing(raw_format::evt3); }

}  // namespace
}  // namespace densefold::test
