#include "io/format_fixture.hpp"
#include "scene/scene.hpp"

namespace densefold::test {
namespace {

class raw_writing : public format_fixture {
 protected:
  /// Of events at these times. Returns the writer's warnings.
  std::string write(const std::vector<std::int64_t>& times, std::uint16_t x = 1,
                    const std::vector<events::trigger>& triggers = {}) const {
    events::table events;
    for (const std::int64_t t : times) events.push_back(t, x, 2, 1);
    io::raw_writer writer(path);
    writer.append(events);
    for (const events::trigger& edge : triggers) writer.append(edge);
    writer.commit();
    std::string warnings;
    for (const std::string& warning : writer.warnings()) warnings += warning;
    return warnings;
  }

  std::vector<std::int64_t> times_read() const { return io::read(path).events.t; }

  std::filesystem::path path = folder / "out.raw";
};

TEST_F(raw_writing, keeps_events_and_late_triggers_across_a_wrap) {
  constexpr std::int64_t wrap_us = 1 << 24;
  const std::vector<events::trigger> triggers{
      {wrap_us - 60'000, 0, true}, {wrap_us - 5, 15, false}, {wrap_us + 900'000, 3, true}};
  io::raw_writer writer(path, events::sensor_size{2048, 7});
  event_rows sent;
  for (std::int64_t block = -5; block < 40; ++block) {
    events::table events =
        scene::generate({.sensor = {2048, 7}, .count = 300, .duration_us = 9000});
    for (std::int64_t& t : events.t) t += wrap_us + block * 10'000;
    writer.append(events);
    for (const auto& row : rows_of(events)) sent.push_back(row);
    if (block != 3) continue;
    for (const events::trigger& edge : triggers) writer.append(edge);
  }
  writer.commit();
  const io::recording got = io::read(path);
  EXPECT_TRUE(rows_of(got.events) == sent);
  EXPECT_EQ(got.triggers, triggers);
  EXPECT_EQ(got.sensor, (events::sensor_size{2048, 7}));
  EXPECT_TRUE(got.warnings.empty() && writer.warnings().empty());
}

TEST_F(raw_writing, keeps_gaps_and_steps_back) {
  for (const std::vector<std::int64_t>& times :
       {std::vector<std::int64_t>{}, {100'000'000, 700'000'000}, {4000, 3}}) {
    EXPECT_EQ(write(times), "");
    EXPECT_EQ(times_read(), times);
  }
  EXPECT_TRUE(mentions(write({4100, 4090}), "1 step back"));
  EXPECT_EQ(times_read(), (std::vector<std::int64_t>{4100, 4090}));
  EXPECT_FALSE(io::read(path).sensor);
}

TEST_F(raw_writing, keeps_a_start_that_the_clock_cannot_reach) {
  for (const std::int64_t start_us : {1'589'163'147'368'868LL, -70LL, -(1LL << 62)}) {
    EXPECT_TRUE(mentions(write({start_us + 2, start_us, start_us + 90}), std::to_string(start_us)));
    EXPECT_EQ(times_read(), (std::vector<std::int64_t>{start_us + 2, start_us, start_us + 90}));
    EXPECT_TRUE(mentions(contents_of(path), "\n% t0 " + std::to_string(start_us) + "\n"));
  }
}

TEST_F(raw_writing, refuses_the_rest_and_leaves_no_file) {
  EXPECT_TRUE(fails_with<data_error>({"(2048, 2)"}, [&] { write({5}, 2048); }));
  EXPECT_TRUE(fails_with<data_error>({"channel 16"}, [&] { write({5}, 1, {{5, 16, true}}); }));
  EXPECT_TRUE(fails_with<data_error>({"19 hours"}, [&] { write({5, 1LL << 37}); }));
  EXPECT_TRUE(fails_with<data_error>({"19 hours"}, [&] { write({INT64_MIN, INT64_MAX}); }));
  EXPECT_TRUE(fails_with<data_error>({"2000000 us to 5 us"}, [&] { write({2'000'000, 5}); }));
  EXPECT_TRUE(fails_with<data_error>({"wrap"}, [&] { write({1 << 24, (1 << 24) - 1}); }));
  EXPECT_EQ(folder.listing(), "");
}

}  // namespace
}  // namespace densefold::test
