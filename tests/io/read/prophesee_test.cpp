#include <gtest/gtest.h>
#include <sys/stat.h>

#include <random>
#include <thread>

#include "densefold/io.hpp"
#include "io/event_rows.hpp"
#include "io/files.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace std::string_literals;

class reading : public ::testing::Test {
 protected:
  io::recording read(const std::string& contents) {
    return io::read(folder.write("recording", contents));
  }

  /// As in "evt3 640x480".
  std::string camera_of(const std::string& header) {
    const io::recording got = read(header);
    if (!got.sensor) return got.format;
    return got.format + " " + std::to_string(got.sensor->width) + "x" +
           std::to_string(got.sensor->height);
  }

  std::string warnings_of(const std::string& contents) {
    std::string all;
    for (const std::string& warning : read(contents).warnings) all += warning + "\n";
    return all;
  }

  scratch_folder folder;
  const std::string one_event = evt3({0x8001, 0x6005, 0x0001, 0x2802});
  const event_rows that_event{{4101, 2, 1, 1}};
};

TEST_F(reading, finds_where_the_header_ends) {
  for (const std::string& header :
       {"% evt 3.0\n"s, "% evt 3.0\n% end\n"s, "% evt 3.0\r\n% end\r\n"s, "% evt  3.0 \n"s,
        "% Date 2020-09-25 07:48:29\n% evt 3.0\n% unknown key\n"s, "% evt 3.0\n% \n% 1\n% end\n"s,
        "% evt 3.0\n% place Z\xC3\xBCrich\n"s, "% \xE5\x90\x8D x\n% evt 3.0\n"s,
        "% format EVT3\0% geometry 640x480\0"s,
        "% evt 3.0\n% note " + std::string(60'000, 'a') + "\n"}) {
    SCOPED_TRACE(header.substr(0, 80));
    const io::recording got = read(header + one_event);
    EXPECT_EQ(rows_of(got.events), that_event);
    EXPECT_TRUE(got.warnings.empty());
  }
}

TEST_F(reading, takes_a_header_longer_than_a_block) {
  std::string header;
  while (header.size() < 300'000) header += "% note abc\n";
  EXPECT_EQ(rows_of(read(header + "% evt 3.0\n" + one_event).events), that_event);
}

TEST_F(reading, does_not_take_data_for_a_header_line) {
  // 0x2025 is stored as "% ", and 0x600A begins with LF.
  const std::string binary = evt3({0x2025, 0x8021, 0x600A, 0x0001, 0x2002});
  EXPECT_EQ(rows_of(read("% evt 3.0\n" + binary).events), (event_rows{{135178, 2, 1, 0}}));
  const std::string like_text = "% ab\n`";
  EXPECT_EQ(rows_of(read("% evt 3.0\n% end\n" + like_text + one_event).events), that_event);
}

TEST_F(reading, takes_the_encoding_by_precedence) {
  EXPECT_EQ(camera_of("% evt 2.0\n% format EVT3\n"), "evt3");
  EXPECT_EQ(camera_of("% format EVT2;height=2;width=3\n% evt 3.0\n"), "evt2 3x2");
  EXPECT_EQ(camera_of("% evt 2.0\n% system_ID 48\n"), "evt2 1280x720");
  EXPECT_EQ(camera_of("% format EVT21;height=720;width=1280\n% evt 2.0\n"), "evt21 1280x720");
  EXPECT_EQ(camera_of("% evt 2.1\n"), "evt21");
  EXPECT_EQ(camera_of("% Data file containing CD events\n% evt 3.0\n"), "dat");
  EXPECT_EQ(camera_of("% Version 2\n"), "dat");
  EXPECT_EQ(camera_of("% system_ID 21\n"), "evt2 640x480");
  EXPECT_EQ(camera_of("% system_ID 40\n"), "evt3 640x480");
  EXPECT_EQ(camera_of("% system_ID 39\n"), "evt2 1280x720");
  EXPECT_EQ(camera_of("% system_ID 49\n"), "evt3 1280x720");
}

TEST_F(reading, takes_the_sensor_by_precedence) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"% format EVT3;width=7;other=1;height=5\n% geometry 9x9\n", "evt3 7x5"},
      {"% format EVT3\n% geometry 9x8\n% system_ID 48\n", "evt3 9x8"},
      {"% system_ID 40\n% plugin_name hal_plugin_gen41_evk3\n", "evt3 640x480"},
      {"% system_ID 40\n% integrator_name Other\n% plugin_name imx636\n", "evt3 1280x720"},
      {"% system_ID 40\n% camera_integrator_name Other\n", "evt3"},
      {"% system_ID 999\n% plugin_name hal_plugin_gen31_fx3\n", "evt3 640x480"},
      {"% plugin_name hal_plugin_genx320\n", "evt3 320x320"},
      {"% sensor_generation 3.1\n", "evt3 640x480"},
      {"% sensor_generation 4.2\n", "evt3 1280x720"},
      {"% sensor_generation 320.0\n", "evt3"},
      {"", "evt3"}};
  for (const auto& [lines, camera] : cases) {
    EXPECT_EQ(camera_of("% evt 3.0\n" + lines), camera) << lines;
  }
}

TEST_F(reading, warns_of_a_sensor_size_that_it_ignores) {
  EXPECT_TRUE(mentions(warnings_of("% format EVT3;width=7;height=5\n% geometry 9x9\n"),
                       "\"% geometry 9x9\": the format line gives 7x5"));
  for (const std::string size : {"0x0", "-1x5", "640", "640x", "65537x2", "6x4x2", "wide"}) {
    const std::string header = "% system_ID 40\n% geometry " + size + "\n";
    EXPECT_EQ(camera_of(header), "evt3 640x480");
    EXPECT_TRUE(mentions(warnings_of(header), "from 1 to 65535"));
  }
}

TEST_F(reading, warns_of_what_it_skips) {
  EXPECT_TRUE(mentions(warnings_of("% evt 3.0\n" + evt3({0x2001, 0x4007}) + one_event),
                       "skipped 4 events"));
  EXPECT_TRUE(mentions(warnings_of("% evt 3.0\n" + evt3({0x8002}) + one_event), "back 1 time "));
  EXPECT_TRUE(mentions(warnings_of("% evt 3.0\n" + evt3({0xE001})), "never gives a time"));
  EXPECT_TRUE(mentions(warnings_of("% evt 3.0\n% geometry 64"), "cut short inside its header"));
}

TEST_F(reading, gives_the_whole_events_of_a_cut_file) {
  const std::string words = evt2({0x80000001, 0x1153F807, 0x01800802, 0x11C01003});
  const event_rows all{{69, 639, 7, 1}, {70, 1, 2, 0}, {71, 2, 3, 1}};
  for (std::size_t size = 4; size <= words.size(); ++size) {
    const io::recording got = read("% evt 2.0\n" + words.substr(0, size));
    EXPECT_EQ(rows_of(got.events), event_rows(all.begin(), all.begin() + (size / 4 - 1)));
    ASSERT_EQ(got.warnings.size(), size % 4 == 0 ? 0U : 1U);
    for (const std::string& warning : got.warnings) EXPECT_TRUE(mentions(warning, "cut short"));
  }
}

TEST_F(reading, takes_many_blocks_from_a_file_or_a_pipe) {
  std::string contents = "% evt 2.0\n% end\r\n" + evt2({0x80000000});  // The words are unaligned.
  event_rows expected;
  for (std::uint32_t i = 0; i < 100'000; ++i) {
    contents += evt2({i});
    expected.push_back({0, i / 2048, i % 2048, 0});
  }
  EXPECT_TRUE(rows_of(read(contents).events) == expected);

  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { folder.write("pipe", contents); });
  EXPECT_TRUE(rows_of(io::read(folder / "pipe").events) == expected);
}

TEST_F(reading, says_why_it_cannot) {
  EXPECT_TRUE(
      fails_with<io_error>({"absent", "No such file"}, [&] { io::read(folder / "absent"); }));
  EXPECT_TRUE(fails_with<io_error>({"is a folder"}, [&] { io::read(folder.path()); }));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {one_event, "unknown format"},
      {"% evt 3", "cut short"},
      {"% Date 2020\n", "does not tell the encoding"},
      {"% system_ID 999\n", "does not tell the encoding"},
      {"% format EVT21;endianness=big\n", "the endianness \"big\""},
      {"% format EVT5\n% system_ID 48\n", "EVT5"},
      {"% format HISTO3D\n", "HISTO3D"},
      {"#!AER-DAT1.0\r\n", "an AEDAT 1.0 file, which is not supported"},
      {"\xFF\xFEt", "UTF-16"},
      {"\x93NUMPY", "cut short"},
      {"\x1F\x8B\x08", "(decompressed) was cut short"}};
  for (const auto& each : cases) {
    EXPECT_TRUE(fails_with<data_error>({"recording", each.second}, [&] { read(each.first); }));
  }
}

TEST_F(reading, gives_events_or_a_data_error_for_any_bytes) {
  const std::string header = "% format EVT3;height=4;width=4\n% geometry 4x4\n% system_ID 21\n";
  int accepted = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::string contents = header.substr(seed % 2 * header.find("% geometry"));
    for (unsigned i = random() % 4; i > 0; --i) {
      contents[random() % contents.size()] = "% ;=x\n\r\0\xFF"[random() % 9];
    }
    for (unsigned i = random() % 2000; i > 0; --i) contents += static_cast<char>(random());
    try {
      const io::recording got = read(contents);
      ASSERT_LE(rows_of(got.events).size(), 6 * contents.size());
      for (const std::int8_t p : got.events.p) ASSERT_TRUE(p == 0 || p == 1);
      ++accepted;
    } catch (const data_error& refused) {
      ASSERT_TRUE(mentions(refused.what(), "recording"));
    }
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace densefold::test
