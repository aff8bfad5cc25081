// The cameras' formats, and what holds for every format.

#include <random>

#include "densefold/events.hpp"
#include "fuzz/read_any_bytes.hpp"
#include "io/format_fixture.hpp"
#include "support/allocation_counter.hpp"

namespace densefold::test {
namespace {

using formats = format_fixture;
using trigger_list = std::vector<events::trigger>;

TEST_F(formats, raw_gives_its_triggers) {
  const io::recording got = read("% evt 3.0\n" + evt3({0xA001, 0x8000, 0x6005, 0xA001, 0x0001,
                                                       0x2002, 0x8001, 0x6007, 0xA600}));
  EXPECT_EQ(rows_of(got.events), (event_rows{{5, 2, 1, 0}}));
  EXPECT_EQ(got.triggers, (trigger_list{{5, 0, true}, {4103, 6, false}}));
  EXPECT_EQ(read("% evt 2.0\n" + evt2({0xA0000001, 0x80000001, 0xA1401101})).triggers,
            (trigger_list{{69, 17, true}}));
}

TEST_F(formats, evt21_is_read_in_both_word_orders) {
  const std::string little = words32({3, 0x10000000, 0, 0x80000001, 0x80000005, 0x11410007, 0,
                                      0x10000000, 0, 0xA1800301, 1, 0x01C00002});
  std::string legacy = little;
  for (auto word = legacy.begin(); word != legacy.end(); word += 8)
    std::rotate(word, word + 4, word + 8);
  const event_rows expected{{69, 32, 7, 1}, {69, 34, 7, 1}, {69, 63, 7, 1}, {71, 0, 2, 0}};
  for (const std::string& file :
       {"% evt 2.1\n" + little, "% format EVT21;endianness=little\n% endianness legacy\n" + little,
        "% evt 2.1\n% integrator_name Prophesee\n% system_ID 55\n" + little, "% evt 2.1\n" + legacy,
        "% evt 2.1\n% endianness legacy\n" + legacy,
        "% evt 2.1\n% integrator_name Prophesee\n" + legacy,
        "% evt 2.1\n% integrator_name Prophesee\n% system_ID 49\n" + legacy}) {
    EXPECT_TRUE(gives(file, expected, "skipped 2 events")) << file;
    EXPECT_EQ(read(file).triggers, (trigger_list{{70, 3, true}}));
  }
}

TEST_F(formats, evt4_has_vectors_whose_masks_are_no_words) {
  const std::string words =
      words32({0xC0000000, 0xE0000003, 0xEFFFFFFF, 0xE0000001, 0xD1410007, 0xE0000001, 0x91800301,
               0x60000014, 0x70000009, 0xFFFFFFFF, 0xA1C00002});
  constexpr std::int64_t wrap = std::int64_t{1} << 34;
  const event_rows expected{{wrap + 69, 32, 7, 1},
                            {wrap + 69, 61, 7, 1},
                            {wrap + 69, 62, 7, 1},
                            {wrap + 69, 63, 7, 1},
                            {wrap + 71, 0, 2, 0}};
  EXPECT_TRUE(gives("% evt 4.0\n" + words, expected, "skipped 5 events"));
  EXPECT_TRUE(gives(words, expected, "skipped 5 events", {.input_format = "evt4"}));
  EXPECT_EQ(read("% format EVT4\n" + words).triggers, (trigger_list{{wrap + 70, 3, true}}));
  EXPECT_EQ(read("% format EVT4\n" + words, {.shift_time = true}).events.t[0], 133);
  EXPECT_TRUE(gives("% evt 4.0\n" + words32({0xE0000001, 0xD1410007}), {}, "cut short"));
}

TEST_F(formats, bags_and_matlab_give_the_events_that_are_spelled_out) {
  event_rows expected{{1'000'005, 1, 2, 1}, {1'000'009, 3, 4, 0}};
  EXPECT_TRUE(gives(small_ros1_bag(), expected));
  expected.insert(expected.end(), {expected[0], expected[1]});
  EXPECT_TRUE(gives(small_mcap(), expected));
  EXPECT_TRUE(gives(small_mat5(), {{5000, 1, 2, 1}, {9000, 3, 4, 0}}));
}

TEST_F(formats, dat_unwraps_time_and_knows_its_versions) {
  constexpr std::int64_t wrap = std::int64_t{1} << 32;
  EXPECT_TRUE(
      gives(dat_header + words32({0xFFFFFFFE, 0x10008001, 1, 0, 0xFFFFFFFF, 0, 2, 0}),
            {{wrap - 2, 1, 2, 1}, {wrap + 1, 0, 0, 0}, {wrap - 1, 0, 0, 0}, {wrap + 2, 0, 0, 0}}));
  EXPECT_TRUE(gives("% Version 1\n" + bytes8({0, 8}) + words32({5, 1 << 17 | 200 << 9 | 300}),
                    {{5, 300, 200, 1}}));
  EXPECT_EQ(read("% Version 2\n\x0E\x08" + words32({5, 0x0C000001})).triggers,
            (trigger_list{{5, 3, true}}));
  EXPECT_TRUE(is_damaged_at("% Version 2\n\x05\x08", 12));
  EXPECT_TRUE(is_damaged_at("% Version 2\n\x0C\x10", 13));
  EXPECT_TRUE(is_damaged_at(dat_header + words32({5, 0, 6, 0x20000000}), dat_header.size() + 8));
}

TEST_F(formats, an_event_outside_the_sensor_is_dropped_and_counted) {
  io::reader file(file_with(dat_header + words32({5, 1308, 6, 1279})));
  const context ctx = context::open("cpu");
  io::window_reader frames(file, events::stream_frames(ctx, {.sensor = {1280, 720}, .bins = 1}));
  for (const events::window& frame : frames) {
    const std::span counts(static_cast<const std::int16_t*>(frame.values.data), 2 * 720 * 1280);
    EXPECT_EQ(counts[1279], 1);
    EXPECT_EQ(std::ranges::count(counts, 0), counts.size() - 1);
  }
  EXPECT_EQ(frames.stream().report().events.outside_sensor, 1U);
}

TEST_F(formats, aedat2_follows_its_chip) {
  const std::string davis = big_endian32({0x01007800, 5, 0x80000400, 6, 0x00000400, 7});
  const event_rows upright{{5, 345 - 7, 259 - 4, 1}};
  EXPECT_TRUE(gives(aedat2_header + davis, upright));
  EXPECT_TRUE(is_refused("#!AER-DAT2.0\r\n" + davis, {"the option sensor"}));
  EXPECT_TRUE(
      gives("#!AER-DAT2.0\r\n" + davis, upright, "took it for a DAVIS", {.sensor = {{346, 260}}}));
  EXPECT_TRUE(is_refused("#!AER-DAT2.0\r\n# AEChip: CochleaAMS1c\r\n" + davis, {"CochleaAMS1c"}));

  const std::string dvs = big_endian32({0x0404, 5, 0x8000, 6, 0x0307, 7});
  const std::string header = "#!AER-DAT2.0\n# AEChip: ch.unizh.ini.jaer.chip.retina.DVS128\n";
  const event_rows as_jaer{{5, 125, 123, 1}, {7, 124, 124, 0}};
  EXPECT_TRUE(gives(header + dvs, as_jaer));
  EXPECT_TRUE(gives("#!AER-DAT2.0\r\n" + dvs, as_jaer, "took it for a DVS128"));
  EXPECT_TRUE(is_damaged_at(header + dvs + davis, header.size() + dvs.size()));
}

TEST_F(formats, aedat2_does_not_take_an_address_for_a_header_line) {
  EXPECT_TRUE(gives(aedat2_header + big_endian32({0x23042000, 0x0A0A0A0A}),
                    {{0x0A0A0A0A, 345 - 66, 259 - 140, 0}}));
  EXPECT_TRUE(gives(aedat2_header + big_endian32({0x230A0800, 5}), {{5, 345 - 160, 259 - 140, 1}}));
}

TEST_F(formats, aedat3_takes_the_valid_events_of_one_source) {
  const std::string first = aedat3_packet(1, 1, 0, words32({0x00060013, 5, 0x00060012, 6}), 3);
  const std::string rest = aedat3_packet(0, 1, 0, words32({1, 7})) +
                           aedat3_packet(1, 2, 0, words32({1, 8})) +
                           aedat3_packet(1, 1, 1, words32({0x00020005, 2}));
  EXPECT_TRUE(gives(aedat3_header + first + rest, {{5, 3, 4, 1}, {(1LL << 31) + 2, 1, 1, 0}},
                    "skipped 1 event of others"));

  const std::size_t at = aedat3_header.size() + first.size();
  EXPECT_TRUE(is_damaged_at(aedat3_header + first + words32({1, 12, 4, 0, 1, 1, 1}), at + 4));
  EXPECT_TRUE(is_damaged_at(aedat3_header + first + words32({1, 8, 4, 0, 1, 2, 2}), at + 16));
  EXPECT_TRUE(gives(aedat3_header + first + words32({2, INT32_MAX, 4, 0, INT32_MAX, 1, 1}),
                    {{5, 3, 4, 1}}, "the packet at byte " + std::to_string(at)));
  EXPECT_TRUE(is_refused("#!AER-DAT3.1\r\n#Format: SerializedTS\r\n", {"SerializedTS"}));
}

TEST_F(formats, event_stream_comes_out_upright) {
  EXPECT_TRUE(
      gives(es_header(1) + bytes8({0x0B, 1, 0, 2, 0, 0xFF, 0xFE, 0x04, 0xFF, 0, 8, 0, 0xFF}),
            {{5, 1, 5, 1}, {134, 255, 65535, 0}}));
  EXPECT_TRUE(
      gives(es_header(2) + bytes8({0x16, 1, 0, 2, 0, 0xFE, 0x05, 3, 0, 7, 0, 0x04, 3, 0, 7, 0}),
            {{5, 1, 5, 1}, {133, 3, 0, 0}}));
  EXPECT_TRUE(is_refused(es_header(4), {"colour events", "not supported"}));
  EXPECT_TRUE(is_damaged_at(es_header(9), 15));
}

TEST_F(formats, atis_bin_needs_its_name) {
  const std::string records =
      bytes8({31, 139, 0x80, 2, 0x8E, 0, 240, 0, 0, 0, 19, 18, 0x7F, 0xFF, 0xFF});
  EXPECT_TRUE(gives(records, {{654, 31, 139, 1}, {8192 + 0x7FFFFF, 19, 18, 0}}));
  EXPECT_TRUE(is_damaged_at(records + bytes8({0, 241, 0, 0, 0}), 15));
  EXPECT_TRUE(fails_with<data_error>({"unknown format", "*.bin"},
                                     [&] { io::read(folder.write("file", records)); }));
}

TEST_F(formats, options_that_cannot_apply_are_refused) {
  EXPECT_TRUE(fails_with<argument_error>({"columns is for text"},
                                         [&] { read(dat_header, {.columns = "t,x,y,p"}); }));
  EXPECT_TRUE(fails_with<argument_error>({"sensor is 0x5"},
                                         [&] { read(dat_header, {.sensor = {{0, 5}}}); }));
  EXPECT_EQ(read(dat_header, {.sensor = {{9, 5}}}).sensor, (events::sensor_size{1280, 720}));
  EXPECT_EQ(read("t,x,y,p\n", {.sensor = {{9, 5}}}).sensor, (events::sensor_size{9, 5}));
}

TEST_F(formats, a_pipe_gives_what_a_file_does) {
  for (const auto& [format, contents] : sample_files()) {
    const io::recording got = read_from_pipe(contents);
    EXPECT_EQ(got.format, format);
    EXPECT_EQ(rows_of(got.events), rows_of(read(contents).events)) << format;
  }
}

TEST_F(formats, a_cut_file_gives_its_whole_events_and_a_warning) {
  for (const auto& [format, contents] : sample_files()) {
    const event_rows all = rows_of(read(contents).events);
    if (format == "text" || format == "aedat4" || format == "npz" || all.empty()) continue;
    // Within the last event.
    const io::recording got = read(contents.substr(0, contents.size() - 1));
    const bool ends_in_index = format == "rosbag" || format == "mcap";
    const std::size_t lost = format == "evt3" ? 2 : ends_in_index ? 0 : 1;
    EXPECT_EQ(rows_of(got.events), event_rows(all.begin(), all.end() - lost)) << format;
    ASSERT_FALSE(got.warnings.empty()) << format;
    EXPECT_TRUE(mentions(got.warnings.back(), "cut short")) << format;
  }
}

TEST_F(formats, memory_does_not_grow_with_the_file) {
  const std::vector<std::array<std::string, 2>> heads_and_events{
      {"% evt 2.1\n" + words32({0, 0x80000001}), words32({1, 0x11410007})},
      {dat_header, words32({5, 1})},
      {aedat2_header, big_endian32({0x01007800, 5})},
      {aedat3_header, aedat3_packet(1, 1, 0, words32({1, 5}))},
      {es_header(1), bytes8({0xFF, 0x0B, 1, 0, 2, 0})},
      {"", bytes8({7, 15, 0x80, 2, 0x8E})},
      {npy_file("'<i4'", "(60000, 4)", ""), words32({5000, 1, 2, 1})},
      {"t x y p\r\n", "5 1 2 1\r\n"}};
  for (auto [contents, event] : heads_and_events) {
    for (int i = 0; i < 60'000; ++i) contents += event;
    io::reader file(file_with(contents));
    std::uint64_t count = file.next_events().size;
    const auto read_rest = [&] {
      while (const std::uint64_t size = file.next_events().size) count += size;
    };
    EXPECT_EQ(count_heap_allocations(read_rest), 0U) << file.format();
    EXPECT_EQ(count, 60'000U) << file.format();
    EXPECT_EQ(file.position_bytes(), contents.size()) << file.format();
    EXPECT_EQ(file.warnings(), std::vector<std::string>());
  }
}

// A quick stand-in for scripts/fuzz, which also runs under the sanitizers.
TEST_F(formats, mutated_files_give_events_or_a_data_error) {
  constexpr std::string_view telling_bytes{"\0\x01\x7F\x80\xFF\n\r ,;\"'#%()-.e09", 21};
  for (const auto& [format, sample] : sample_files()) {
    int accepted = 0;
    for (unsigned seed = 0; seed < 150; ++seed) {
      std::mt19937 random(seed);
      std::string contents = sample;
      for (unsigned edits = 1 + random() % 3; edits > 0; --edits) {
        const std::size_t at = random() % contents.size();
        switch (random() % 5) {
          case 0: contents[at] = static_cast<char>(random()); break;
          case 1: contents[at] = telling_bytes[random() % telling_bytes.size()]; break;
          case 2: contents.insert(at, contents.substr(random() % contents.size(), 9)); break;
          case 3: contents.erase(at + 1, random() % 4); break;
          default: contents.resize(at + 1);
        }
      }
      ASSERT_NO_THROW(accepted += int{read_any_bytes(file_with(contents))})
          << format << ", seed " << seed;
      ASSERT_NO_THROW(read_any_array(folder / "file.bin")) << format << ", seed " << seed;
    }
    EXPECT_GT(accepted, 0) << format;
  }
}

}  // namespace
}  // namespace densefold::test
