// What HDF5 needs no other program for. tests/python/test_hdf5.py has the layouts and the filters.

#include <sys/resource.h>

#include <csignal>
#include <random>

#include "io/format_fixture.hpp"
#include "io/read/hdf5/filters.hpp"

namespace densefold::test {
namespace {

using namespace std::string_literals;

event_rows ecf_rows(std::string_view chunk) {
  const auto events = std::make_unique<detail::ecf_events>();
  detail::decode_ecf(chunk, false, *events);
  event_rows rows;
  for (std::size_t i = 0; i < events->count; ++i) {
    rows.push_back({events->t[i], events->x[i], events->y[i], events->p[i]});
  }
  return rows;
}

/// Three events: two at 1000 + 2, and one 0x123 + 1 later.
std::string ecf_start(unsigned mode) {
  return bytes_of<std::uint32_t>({3 << 2 | mode}) + bytes_of<std::int64_t>({1000}) +
         "\x2F\x02\x00\xF3\xF2\xF1\x11"s;
}

const std::string ecf_y_runs = bytes_of<std::uint16_t>({7 << 5 | 31, 2, 2047 << 5 | 1});
const std::array<std::string, 3> ecf_samples{
    ecf_start(0) + ecf_y_runs + bytes_of<std::uint16_t>({10 << 5 | 0b01000, 2047 << 5 | 0b11111}) +
        "\x81\x7F\x02\x00"s,
    ecf_start(1) + ecf_y_runs + bytes_of<std::uint16_t>({0x0158, 0x01FE, 0xF000}),
    ecf_start(2) + bytes_of<std::uint32_t>({0x00701518, 0x0070FFFE, 0x7F000000})};

TEST(ecf, decodes_all_three_modes) {
  const event_rows expected{{1002, 10, 7, 1}, {1002, 12, 7, 0}, {1294, 2047, 2047, 0}};
  for (const std::string& chunk : ecf_samples) EXPECT_EQ(ecf_rows(chunk), expected);
}

TEST(ecf, refuses_what_is_cut_or_too_long) {
  for (const std::string& chunk : ecf_samples) {
    for (std::size_t size = 0; size < chunk.size(); ++size) {
      EXPECT_THROW(ecf_rows(chunk.substr(0, size)), detail::damaged_chunk) << size;
    }
  }
  const std::string header = ecf_start(2).substr(0, 12);
  const auto is_refused = [](std::string_view phrase, const std::string& chunk) {
    return fails_with<detail::damaged_chunk>({phrase}, [&] { ecf_rows(chunk); });
  };
  EXPECT_TRUE(is_refused("longer than the chunk", header + "\x04"));
  EXPECT_TRUE(is_refused("64 bits", header + std::string(18, '\xF1')));
  EXPECT_TRUE(is_refused("65536", bytes_of<std::uint32_t>({65536 << 2})));
}

TEST(ecf, survives_any_change_of_a_byte) {
  std::size_t decoded = 0;
  const auto events = std::make_unique<detail::ecf_events>();
  for (const std::string& sample : ecf_samples) {
    for (std::size_t i = 0; i < 8 * sample.size(); ++i) try {
        std::vector<char> chunk(sample.begin(), sample.end());
        chunk[i / 8] ^= 1 << i % 8;
        detail::decode_ecf({chunk.data(), chunk.size()}, false, *events);
        EXPECT_LE(events->count, 3U);
        ++decoded;
      } catch (const detail::damaged_chunk&) {  // NOLINT(bugprone-empty-catch): as good as events
      }
  }
  EXPECT_GT(decoded, 0U);
}

class hdf5_files : public format_fixture {
 protected:
  static events::table scattered(std::size_t count) {
    std::mt19937 random(5);
    events::table events;
    for (std::size_t i = 0; i < count; ++i) {
      events.push_back(1'600'000'000'000'000 + 3 * i, random() % 640, random() % 480, random() % 2);
    }
    return events;
  }

  std::string written(const events::table& events, unsigned threads = 3) const {
    io::hdf5_writer writer(path, events::sensor_size{640, 480}, threads);
    writer.append(events);
    writer.commit();
    return contents_of(path);
  }

  bool reads_as(const events::table& expected, std::size_t count, unsigned threads = 3) const {
    const events::table got = io::read(path, {.threads = threads}).events;
    const auto agree = [count](const auto& start, const auto& all) {
      return start.size() == count && std::equal(start.begin(), start.end(), all.begin());
    };
    return agree(got.t, expected.t) && agree(got.x, expected.x) && agree(got.y, expected.y) &&
           agree(got.p, expected.p);
  }

  const std::filesystem::path path = folder / "a.h5";
};

TEST_F(hdf5_files, come_back_exactly_on_any_threads) {
  const events::table events = scattered(250'001);
  EXPECT_TRUE(written(events, 1) == written(events, 3));
  EXPECT_TRUE(reads_as(events, events.size(), 1));
  EXPECT_TRUE(reads_as(events, events.size(), 3));
  const io::recording piped = read_from_pipe(written(scattered(10)));
  EXPECT_EQ(rows_of(piped.events), rows_of(scattered(10)));
  EXPECT_EQ(piped.sensor, (events::sensor_size{640, 480}));
  EXPECT_TRUE(gives(written({}), {}));
}

TEST_F(hdf5_files, keep_wild_times_without_a_huge_index) {
  events::table events;
  for (const std::int64_t t : {5L, -(1L << 40), 1L << 58, 6L}) events.push_back(t, 65535, 0, 1);
  const std::string file = written(events);
  EXPECT_LT(file.size(), 100'000U);
  EXPECT_TRUE(gives(file, rows_of(events)));
  events.push_back(INT64_MIN, 0, 0, 0);
  EXPECT_TRUE(fails_with<data_error>({"out of range"}, [&] { written(events); }));
}

TEST_F(hdf5_files, take_no_offset_from_a_time_that_was_refused) {
  const events::table wild{{INT64_MIN}, {0}, {0}, {0}}, sound{{5}, {1}, {2}, {1}};
  io::hdf5_writer writer(path);
  EXPECT_TRUE(fails_with<data_error>({"out of range"}, [&] { writer.append(wild); }));
  writer.append(sound);
  writer.commit();
  EXPECT_TRUE(reads_as(sound, 1));
}

TEST_F(hdf5_files, that_are_cut_give_their_first_events_or_say_so) {
  const events::table events = scattered(100'000);
  const std::string whole = written(events);
  std::size_t most = 0;
  for (std::size_t size = 8; size < whole.size(); size += size / 4) {
    folder.write("a.h5", whole.substr(0, size));
    try {
      const io::recording got = io::read(path);
      EXPECT_TRUE(mentions(got.warnings.at(0), "cut short"));
      EXPECT_TRUE(reads_as(events, got.events.size()));
      most = got.events.size();
    } catch (const data_error& refusal) {
      EXPECT_TRUE(mentions(refusal.what(), "cut short at byte " + std::to_string(size)));
    }
  }
  EXPECT_GE(most, 1U << 15);
}

TEST_F(hdf5_files, appear_whole_or_not_at_all) {
  const events::table events = scattered(100'000);
  io::hdf5_writer(path).append(events);
  EXPECT_EQ(folder.listing(), "");
  const rlim_t size = written(events).size();
  folder.write("a.h5", "old");
  const auto run_out = [&](rlim_t room) {
    const rlimit limit{room, room};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, SIG_IGN);
    std::_Exit(fails_with<io_error>({"a.h5", "too large"}, [&] { written(events, 1); }) ? 0 : 1);
  };
  for (const rlim_t room : {rlim_t{50}, size / 2, size - 1}) {
    EXPECT_EXIT(run_out(room), ::testing::ExitedWithCode(0), "^$");
  }
  EXPECT_EQ(contents_of(path) + " " + folder.listing(), "old a.h5");
  EXPECT_TRUE(fails_with<io_error>({"needs a file"}, [] { io::hdf5_writer("/dev/null"); }));
}

TEST_F(hdf5_files, are_read_and_written_by_threads_at_once) {
  const events::table events = scattered(1000);
  written(events);
  const auto copy_to = [&](std::string_view name) {
    for (int i = 0; i < 10; ++i) {
      io::hdf5_writer writer(folder / name);
      writer.append(io::read(path).events);
      writer.commit();
      EXPECT_EQ(io::read(folder / name).events.t, events.t);
    }
  };
  const std::jthread first(copy_to, "first.h5"), second(copy_to, "second.h5");
}

}  // namespace
}  // namespace densefold::test
