// AEDAT 4 and .npz.

#include "fuzz/read_any_bytes.hpp"
#include "io/format_fixture.hpp"

namespace densefold::test {
namespace {

using aedat4 = format_fixture;
using npz = format_fixture;

constexpr std::array aedat4_codecs{aedat4_file::none, aedat4_file::lz4, aedat4_file::zstd};
const event_rows small_aedat4_events{{5, 1, 2, 1}, {6, 3, 4, 0}, {9, 345, 259, 1}};

event_rows numbered_events(std::int64_t first, std::int64_t count) {
  event_rows rows;
  for (std::int64_t i = first; i < first + count; ++i) rows.push_back({i, i % 346, i % 260, i % 2});
  return rows;
}

// Reported of aedat: a frame of an unknown type ended the whole read.
TEST_F(aedat4, other_streams_are_skipped_unparsed) {
  for (const aedat4_file::codec codec : aedat4_codecs) {
    aedat4_file file = small_aedat4(codec);
    file.packets += size32(1) + size32(5) + "junk!";
    EXPECT_TRUE(gives(file.without_table(), small_aedat4_events));
    const io::recording got = read(small_aedat4(codec).with_table());
    EXPECT_EQ(rows_of(got.events), small_aedat4_events);
    EXPECT_EQ(got.sensor, (events::sensor_size{346, 260}));
    EXPECT_EQ(got.triggers, (std::vector<events::trigger>{{6, 0, true}, {8, 1, false}}));
    EXPECT_EQ(got.warnings, std::vector<std::string>());
  }
}

TEST_F(aedat4, packets_of_any_size_keep_their_order) {
  for (const aedat4_file::codec codec : aedat4_codecs) {
    aedat4_file file{codec};
    std::int64_t count = 0;
    for (int i = 0; i < 150; ++i) {
      const std::int64_t size = i == 100 ? 40'000 : i % 10 * (i < 80 ? 1 : 200);
      file.add(0, aedat4_events(numbered_events(count, size)));
      count += size;
    }
    EXPECT_TRUE(rows_of(read(file.with_table()).events) == numbered_events(0, count));
    EXPECT_TRUE(rows_of(read_from_pipe(file.with_table()).events) == numbered_events(0, count));
    const std::filesystem::path path = file_with(file.with_table());
    EXPECT_NO_THROW(check_slices(path, io::read(path), 8));
  }
}

TEST_F(aedat4, a_stereo_file_gives_one_camera) {
  const std::string stereo = aedat4_file{.streams = aedat4_stream(7, "EVTS", "DVX_left", 640) +
                                                    aedat4_stream(2, "EVTS", "DVX_right") +
                                                    aedat4_stream(4, "TRIG", "DVX_left")}
                                 .add(7, aedat4_events({{5, 600, 2, 1}}))
                                 .add(4, aedat4_triggers({{5, 2}}))
                                 .add(2, aedat4_events({{6, 3, 4, 0}}))
                                 .with_table();
  EXPECT_TRUE(gives(stereo, {{6, 3, 4, 0}}, "the option stream chooses"));
  EXPECT_EQ(read(stereo, {.stream = "right"}).num_triggers, 0U);
  for (const char* name : {"7", "left", "DVX_left"}) {
    EXPECT_TRUE(gives(stereo, {{5, 600, 2, 1}}, "", {.stream = name}));
    const io::recording got = read(stereo, {.stream = name});
    EXPECT_EQ(got.sensor, (events::sensor_size{640, 260}));
    EXPECT_EQ(got.num_triggers, 1U);
  }
  EXPECT_TRUE(fails_with<argument_error>({"stream is \"4\"", "7 (\"DVX_left\"), 2"},
                                         [&] { read(stereo, {.stream = "4"}); }));
  EXPECT_TRUE(fails_with<argument_error>({"stream is for"},
                                         [&] { read("1,2,3,1\n", {.stream = "left"}); }));
}

TEST_F(aedat4, every_cut_gives_the_events_before_it_and_a_warning) {
  for (const aedat4_file::codec codec : aedat4_codecs) {
    const aedat4_file file = small_aedat4(codec);
    const std::string whole = file.with_table();
    const std::size_t start = file.size() - file.packets.size();
    EXPECT_TRUE(is_refused(whole.substr(0, start - 1), {"cut short inside its header"}));
    for (std::size_t size = start; size < whole.size(); ++size) {
      event_rows expected = small_aedat4_events;
      std::erase_if(expected, [&](const auto& event) {
        return whole.find(word64(event[0]) + size16(event[1]), start) + 16 > size;
      });
      ASSERT_TRUE(gives(whole.substr(0, size), expected, "cut short")) << int{codec} << ' ' << size;
    }
  }
}

TEST_F(aedat4, damage_is_an_error_with_its_place) {
  for (const aedat4_file::codec codec : aedat4_codecs) {
    const aedat4_file sound = small_aedat4(codec);
    const auto is_damage = [&](int stream, const std::string& buffer) {
      return is_damaged_at(aedat4_file(sound).add(stream, buffer).with_table(), sound.size());
    };
    EXPECT_TRUE(is_damage(2, aedat4_events({})));
    EXPECT_TRUE(is_damage(0, aedat4_triggers({})));
    EXPECT_TRUE(is_damage(0, flat_buffer("EVTS", {}, 2, std::string(31, '\0'))));
    EXPECT_TRUE(is_damage(0, aedat4_events({{INT64_MAX, 1, 1, 1}})));
    EXPECT_TRUE(is_damage(3, flat_buffer("TRIG", {}, 1, size32(1 << 20))));

    // A wrong size is not taken for a cut, and claims no memory.
    const std::string payload = sound.compressed(aedat4_events({}));
    for (const std::size_t size : {payload.size() - 1, std::size_t{1} << 29, SIZE_MAX}) {
      EXPECT_TRUE(
          is_damaged_at(sound.without_table() + size32(0) + size32(size) + payload, sound.size()));
    }
  }
  EXPECT_TRUE(is_refused(aedat4_file{.streams = "<node"}.with_table(), {"at byte", "not XML"}));
  EXPECT_TRUE(is_refused(aedat4_file{.streams = aedat4_stream(0, "FRME")}.with_table(),
                         {"no stream of events"}));
  EXPECT_TRUE(is_refused("#!AER-DAT4.0\r\n" + size32(SIZE_MAX), {"at byte 14", "16 MiB"}));
}

TEST_F(aedat4, a_small_packet_cannot_fill_the_memory) {
  // Each block repeats one byte 128 Ki times.
  std::string frame = bytes8({0x28, 0xB5, 0x2F, 0xFD, 0, 0x40});
  for (int i = 0; i < 500; ++i) frame += size32(1 << 20 | 2);
  const aedat4_file file{aedat4_file::zstd};
  EXPECT_TRUE(is_refused(file.without_table() + size32(0) + size32(frame.size()) + frame,
                         {"more than its limit of 1048576 bytes"}));
}

template <class Word>
std::pair<std::string, std::string> npz_member(const std::string& name, const std::string& descr,
                                               const std::vector<Word>& values) {
  const std::string shape = "(" + std::to_string(values.size()) + ",)";
  return {name + ".npy", npy_file("'" + descr + "'", shape, bytes_of(values))};
}

std::pair<std::string, std::string> npz_bytes(const std::string& name,
                                              const std::vector<std::uint8_t>& values) {
  return npz_member(name, "|u1", values);
}

const event_rows two_npz_events{{5, 1, 2, 1}, {9, 3, 4, 0}};

TEST_F(npz, columns_go_by_name) {
  for (const bool is_deflated : {false, true}) {
    const std::string file =
        zip_file({{"notes.txt", "?"},
                  npz_bytes("polarity", {1, 0}),
                  npz_member<std::uint16_t>("ys", ">u2", {0x200, 0x400}),
                  {"xs.npy", npy_file("'<f4'", "(2, 1)", little_endian({1.F, 3.F}))},
                  {"meta.npy", npy_file("'|O'", "()", "pickled")},
                  npz_member<double>("timestamp", "<f8", {5e-6, 9e-6}),
                  {"width.npy", npy_file("'<i8'", "()", word64(640))},
                  npz_bytes("height", {48})},
                 is_deflated);
    EXPECT_TRUE(gives(file, two_npz_events));
    EXPECT_EQ(read(file).sensor, (events::sensor_size{640, 48}));
  }
  const std::string unnamed = zip_file({npz_bytes("arr_0", {1, 3}), npz_bytes("arr_1", {2, 4}),
                                        npz_bytes("arr_2", {5, 9}), npz_bytes("arr_3", {1, 0})});
  EXPECT_TRUE(is_refused(unnamed, {"arr_0, arr_1", "the option columns"}));
  EXPECT_TRUE(gives(unnamed, {{5000, 1, 2, 1}, {9000, 3, 4, 0}}, "",
                    {.columns = "x,y,t,p", .time_unit = io::time_unit::ms}));
}

TEST_F(npz, one_member_may_hold_all_the_events) {
  const std::string records = npy_file("[('x', 'u1'), ('y', 'u1'), ('p', 'u1'), ('t', 'u1')]",
                                       "(2,)", bytes8({1, 2, 1, 5, 3, 4, 0, 9}));
  const std::string by_column = npy_file("'u1'", "(4, 2)", bytes8({5, 9, 1, 3, 2, 4, 1, 0}));
  EXPECT_TRUE(gives(zip_file({{"arr_0.npy", records}}, true), two_npz_events));
  EXPECT_TRUE(gives(zip_file({npz_bytes("label", {7}), {"events.npy", by_column}}), two_npz_events,
                    "", {.columns = "t,x,y,p"}));

  const std::string stereo = zip_file({npz_bytes("left", {}), {"right.npy", records}});
  EXPECT_TRUE(is_refused(stereo, {"left, right", "the option stream"}));
  EXPECT_TRUE(gives(stereo, two_npz_events, "", {.stream = "right"}));
  EXPECT_TRUE(fails_with<argument_error>({"left, right"}, [&] { read(stereo, {.stream = "up"}); }));
}

// Reported of EVIMO: published files had the polarities 0, 1, 2, 3 and so on.
TEST_F(npz, odd_polarities_are_reported) {
  const std::string file = zip_file({npz_bytes("t", {5, 6, 7, 8}), npz_bytes("x", {1, 1, 1, 1}),
                                     npz_bytes("y", {2, 2, 2, 2}), npz_bytes("p", {0, 1, 2, 3})});
  EXPECT_TRUE(gives(file, {{5, 1, 2, 0}, {6, 1, 2, 1}, {7, 1, 2, 1}, {8, 1, 2, 1}},
                    "the polarity of 2 events"));
}

TEST_F(npz, long_columns_stay_in_step_and_are_checked_to_their_end) {
  const event_rows rows = numbered_events(0, 150'000);
  std::vector<std::pair<std::string, std::string>> members;
  for (std::size_t field = 0; field < 4; ++field) {
    std::vector<std::int32_t> column;
    for (const auto& row : rows) column.push_back(static_cast<std::int32_t>(row[field]));
    members.push_back(npz_member({"txyp"[field]}, "<i4", column));
  }
  std::string file = zip_file(members);
  EXPECT_TRUE(rows_of(read(file).events) == rows);
  file[1'000'000] ^= 1;
  EXPECT_TRUE(is_refused(file, {"damaged before byte 1200", "\"x.npy\"", "CRC"}));
}

TEST_F(npz, what_cannot_be_read_is_named) {
  const auto with_y = [](const std::string& y) {
    return zip_file(
        {npz_bytes("t", {5, 9}), npz_bytes("x", {1, 3}), {"y.npy", y}, npz_bytes("p", {1, 0})});
  };
  EXPECT_TRUE(is_refused(with_y(npy_file("'u1'", "(1,)", "a")), {"y.npy", "1 value", "2 times"}));
  EXPECT_TRUE(is_refused(with_y(npy_file("'u1'", "(2,)", "a")), {"y.npy", "damaged at byte"}));
  EXPECT_TRUE(is_refused(with_y(npy_file("'u1'", "(2, 2)", "abcd")), {"y.npy", "not a column"}));
  EXPECT_TRUE(is_refused(with_y(npy_file("'<f4'", "(2,)", little_endian({2.F, 4.5F}))),
                         {"event 1", "y = 4.5"}));
  EXPECT_TRUE(is_refused(with_y("neither NumPy's, nor empty"), {"y.npy", "damaged at byte"}));
  EXPECT_TRUE(is_refused(with_y("").substr(0, 300), {"cut short", "directory"}));
  EXPECT_TRUE(is_refused(zip_file({{"xl/workbook.xml", "<a/>"}}), {"workbook", "not supported"}));
}

}  // namespace
}  // namespace densefold::test
