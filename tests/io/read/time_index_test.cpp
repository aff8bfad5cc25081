#include <random>

#include "fuzz/read_any_bytes.hpp"
#include "io/format_fixture.hpp"

namespace densefold::test {
namespace {

constexpr std::size_t num_sliced_events = 100'000;

/// They cross the wraps of most clocks. If `is_unsorted`, times step back a little all along, and
/// far a few times.
events::table events_to_slice(bool is_unsorted) {
  std::mt19937 random(7);
  events::table events;
  std::int64_t now = (std::int64_t{1} << 32) - 60'000;
  for (std::size_t i = 0; i < num_sliced_events; ++i) {
    now += random() % (i < 60'000 ? 3 : 40);
    if (is_unsorted && i == 80'000) now -= 300'000;
    const std::int64_t back = !is_unsorted ? 0 : i % 45'000 == 44'999 ? 30'000 : random() % 9;
    events.push_back(now - back, random() % 200, random() % 100, random() % 2);
  }
  return events;
}

/// Not every format keeps these times as they are, which does not matter here.
std::string encoded(std::string_view format, const events::table& all) {
  std::string bytes;
  const auto put_each = [&](const auto& encode) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      bytes += encode(all.t[i], std::uint32_t{all.x[i]}, std::uint32_t{all.y[i]},
                      static_cast<std::uint32_t>(all.p[i]));
    }
  };
  using u32 = std::uint32_t;
  std::int64_t last = -1;
  const auto changes = [&](std::int64_t value) { return std::exchange(last, value) != value; };
  if (format == "evt2" || format == "evt21") {
    const auto word = [&](u32 head) {
      return format == "evt2" ? words32({head}) : words32({5, head});
    };
    bytes = format == "evt2" ? "% evt 2.0\n% end\n" : "% format EVT21;endianness=little\n% end\n";
    put_each([&](std::int64_t t, u32 x, u32 y, u32 p) {
      return (changes(t >> 6) ? word(0x80000000 | t >> 6) : "") +
             word((x == 0 ? 0xA : p) << 28 | (t & 63) << 22 | x << 11 | y);
    });
  } else if (format == "evt3") {
    const auto word = [](u32 type, u32 value) {
      return words32({type << 12 | (value & 0xFFF)}).substr(0, 2);
    };
    bytes = "% evt 3.0\n% end\n";
    put_each([&](std::int64_t t, u32 x, u32 y, u32 p) {
      // A row and a base hold for many events, so a slice needs them from before its start.
      return (changes(t >> 12) ? word(8, t >> 12) + word(0, y) + word(3, x) : "") + word(6, t) +
             (x == 0  ? word(0xA, p)
              : x < 9 ? word(5, y)
                      : word(2, p << 11 | x));
    });
  } else if (format == "dat") {
    bytes = dat_header;
    put_each([](u32 t, u32 x, u32 y, u32 p) { return words32({t, p << 28 | y << 14 | x}); });
  } else if (format == "aedat2") {
    bytes = aedat2_header;
    put_each(
        [](u32 t, u32 x, u32 y, u32 p) { return big_endian32({y << 22 | x << 12 | p << 11, t}); });
  } else if (format == "aedat3.1") {
    put_each([](u32 t, u32 x, u32 y, u32 p) {
      return words32({x << 17 | y << 2 | p << 1 | 1, t % 0x80000000});
    });
    const std::string records = std::exchange(bytes, aedat3_header);
    for (std::size_t i = 0; i < all.size(); i += 30'000) {
      bytes += aedat3_packet(1, 1, all.t[i] >> 31, records.substr(8 * i, 240'000), 3) +
               aedat3_packet(1, 2, 0, records.substr(0, 80));
    }
  } else if (format == "es") {
    bytes = es_header(1);
    put_each([](u32 t, u32 x, u32 y, u32 p) {
      return std::string(x == 0 ? 2 : 0, '\xFF') + static_cast<char>(t % 9 * 2 + p) +
             words32({y << 16 | x});
    });
  } else if (format == "atis-bin") {
    put_each([](u32 t, u32 x, u32 y, u32 p) {
      return static_cast<char>(x) +
             big_endian32({(x == 0 ? 240 : y) << 24 | p << 23 | t % 0x800000});
    });
  } else if (format == "npy") {
    put_each([](std::int64_t t, u32 x, u32 y, u32 p) {
      return little_endian<std::int64_t>({t, x, y, p});
    });
    return npy_file("'<i8'", "(" + std::to_string(all.size()) + ", 4)", bytes);
  } else {
    put_each([](std::int64_t t, u32 x, u32 y, u32 p) {
      return std::to_string(x) + "," + std::to_string(y) + "," + std::to_string(p) + "," +
             std::to_string(t) + (x == 0 ? "\r\n\n# note\n" : "\n");
    });
  }
  return bytes;
}

class slices : public format_fixture {
 protected:
  static constexpr std::array formats{"evt2",     "evt21", "evt3",     "dat", "aedat2",
                                      "aedat3.1", "es",    "atis-bin", "npy", "text"};
  const events::table sorted = events_to_slice(false);
};

TEST_F(slices, are_the_whole_file_filtered_however_unsorted_or_cut) {
  const events::table unsorted = events_to_slice(true);
  for (const std::string_view format : formats) {
    for (const events::table* events : {&sorted, &unsorted}) {
      std::string bytes = encoded(format, *events);
      if (events == &unsorted) bytes.resize(bytes.size() - 7);
      const io::recording whole = read(bytes);
      ASSERT_EQ(whole.format, format);
      ASSERT_GT(whole.events.size(), num_sliced_events * 9 / 10) << format;
      EXPECT_NO_THROW(check_slices(folder / "file.bin", whole, 16)) << format;
      io::reader file(folder / "file.bin");
      EXPECT_EQ(io::time_index(file).slice(file, {.end_us = 0}).warnings, whole.warnings) << format;
    }
  }
}

TEST_F(slices, read_few_blocks_wherever_they_lie) {
  for (const std::string_view format : formats) {
    io::reader file(file_with(encoded(format, sorted)));
    int blocks = 0;
    const auto count_block = [&] { ++blocks; };
    const std::vector<std::int64_t> times = io::read(file, {.on_block = count_block}).events.t;
    const int all_blocks = blocks;
    EXPECT_LT(all_blocks, 30) << format;  // Each costs a system call.
    const io::time_index index(file);
    for (const std::int64_t t : {times.front(), times.back()}) {
      blocks = 0;
      EXPECT_GT(index.slice(file, {t, t + 1, count_block}).events.size(), 0U) << format;
      EXPECT_LT(blocks, all_blocks / 2) << format;
    }
  }
}

TEST_F(slices, have_each_trigger_once_where_there_are_no_events) {
  std::string bytes = "% evt 2.0\n% end\n" + words32({0x80000000, 0x10000000});
  for (std::uint32_t high = 1; high < 60'000; ++high)
    bytes += words32({0x80000000 | high, 0xA0000001});
  const io::recording whole = read(bytes);
  ASSERT_EQ(whole.num_triggers, 59'999U);
  EXPECT_NO_THROW(check_slices(folder / "file.bin", whole, 16));
}

TEST_F(slices, of_text_by_threads_are_what_one_reads_from_a_pipe) {
  std::string text = encoded("text", sorted);
  text.insert(text.find('\n', 1'200'000) + 1, "70000,1,5,9\n# " + std::string(9000, '-') + "\n");
  const io::recording whole = read(text);
  const io::recording piped = read_from_pipe(text);
  EXPECT_TRUE(rows_of(whole.events) == rows_of(piped.events));
  EXPECT_EQ(whole.events.size(), sorted.size() + 1);
  EXPECT_EQ(whole.warnings, piped.warnings);

  const std::size_t at = text.find('\n', 1'700'000) + 1;
  const auto line = std::count(text.begin(), text.begin() + at, '\n') + 1;
  EXPECT_TRUE(is_refused(text.insert(at, "1,2,1,z\n"),
                         {"line " + std::to_string(line) + " (byte " + std::to_string(at) + ")"}));
}

TEST_F(slices, take_open_and_extreme_ends) {
  io::reader file(file_with(encoded("dat", sorted)));
  const io::time_index index(file);
  EXPECT_EQ(index.slice(file, {}).events.t, sorted.t);
  EXPECT_EQ(index.slice(file, {INT64_MIN, INT64_MAX}).events.t, sorted.t);
  EXPECT_EQ(index.slice(file, {.end_us = INT64_MIN}).events.size(), 0U);
  EXPECT_EQ(index.slice(file, {.start_us = INT64_MAX}).events.size(), 0U);
  EXPECT_EQ(index.slice(file, {sorted.t[900], sorted.t[9]}).events.size(), 0U);
}

TEST_F(slices, refuse_a_file_that_is_not_the_one_indexed) {
  const std::filesystem::path path = file_with("t,x,y,p\n1,2,3,1\n");
  io::reader file(path);
  const io::time_index index(file);
  EXPECT_TRUE(index.fits(io::reader(path)));
  EXPECT_FALSE(index.fits(io::reader(path, {.time_unit = io::time_unit::s})));

  const auto written = std::filesystem::last_write_time(path);
  folder.write("file.bin", "t,x,y,p\n9,2,3,1\n");
  std::filesystem::last_write_time(path, written + std::chrono::seconds(1));
  EXPECT_TRUE(
      fails_with<io_error>({"changed since it was opened"}, [&] { index.slice(file, {}); }));
  io::reader again(path);
  EXPECT_TRUE(
      fails_with<argument_error>({"file.bin", "make another"}, [&] { index.slice(again, {}); }));
}

TEST_F(slices, leave_blocks_to_be_as_large_as_wanted) {
  for (const std::string_view format : formats) {
    const io::recording whole = read(encoded(format, sorted));
    io::reader file(folder / "file.bin");
    const events::view block = file.next_events(70'000);
    ASSERT_GT(block.size, 30'000U) << format;
    const std::span times(static_cast<const std::int64_t*>(block.t.data), block.size);
    EXPECT_TRUE(std::ranges::equal(times, std::span(whole.events.t).first(block.size))) << format;
    EXPECT_EQ(block.size + io::read(file).events.size(), whole.events.size()) << format;
  }
}

}  // namespace
}  // namespace densefold::test
