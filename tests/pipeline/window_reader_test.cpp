// Pulling windows from a recording, against reading it whole and calling on the array.

#include <sys/stat.h>

#include <thread>

#include "densefold/io.hpp"
#include "events/streams.hpp"
#include "io/files.hpp"
#include "io/write/evt_encoder.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

static_assert(std::ranges::input_range<io::window_reader>);

class pulled_windows : public ::testing::Test {
 protected:
  static constexpr events::sensor_size sensor{16, 8};

  /// Enough for several blocks: an event every 4 us, for 6 s.
  static const std::string& recording() {
    static const std::string bytes = [] {
      events::table all;
      for (std::int64_t i = 0; i < 1'500'000; ++i) all.push_back(4 * i, i % 13, i % 7, i % 3 > 0);
      detail::evt_encoder camera(events::raw_format::evt2);
      return camera.header(sensor) + camera.encode(all);
    }();
    return bytes;
  }

  static values all_of(io::window_reader&& source) {
    values all;
    for (const events::window& next : source) {
      const values own = values_of(next.values);
      all.insert(all.end(), own.begin(), own.end());
    }
    return all;
  }

  events::stream half_seconds(std::optional<std::int64_t> end_us = {}) {
    return events::stream_frames(ctx, {.sensor = sensor, .window_us = 500'000, .end_us = end_us});
  }

  context ctx = context::open("cpu", {.threads = 2});
  scratch_folder folder;
  std::filesystem::path path = folder.write("in.raw", recording());
};

TEST_F(pulled_windows, equal_the_whole_arrays_with_progress_to_the_last_byte) {
  const events::table whole = io::read(path).events;
  std::vector<io::progress> seen;
  io::reader file(path);
  EXPECT_TRUE(are_close(
      all_of(
          {file, half_seconds(), {.on_progress = [&](const auto& now) { seen.push_back(now); }}}),
      values_of(events::frames(ctx, whole, {.sensor = sensor, .window_us = 500'000}))));
  ASSERT_GT(seen.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(seen, {}, &io::progress::done_bytes));
  EXPECT_EQ(seen.back().done_bytes, recording().size());
  EXPECT_EQ(seen.back().total_bytes, recording().size());
  EXPECT_EQ(seen.back().num_events, 1'500'000);
}

TEST_F(pulled_windows, take_a_first_pass_for_bins_even_over_a_pipe) {
  const events::voxel_options options{.sensor = sensor, .bins = 5};
  const values expected = values_of(events::voxel_grid(ctx, io::read(path).events, options));
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { folder.write("pipe", recording()); });
  for (const auto& source : {folder / "pipe", path}) {
    io::reader file(source);
    EXPECT_TRUE(are_close(all_of({file, events::stream_voxel_grid(ctx, options)}), expected));
  }
}

TEST_F(pulled_windows, stop_when_cancelled_and_never_seem_complete) {
  std::stop_source stopper;
  io::reader file(path);
  io::window_reader source(file, half_seconds(), {.stop = stopper.get_token()});
  EXPECT_TRUE(source.next());
  stopper.request_stop();
  EXPECT_THROW(source.next(), cancelled_error);
  EXPECT_THROW(source.next(), cancelled_error);
  EXPECT_LT(file.position_bytes(), recording().size());
}

TEST_F(pulled_windows, can_leave_the_rest_of_the_file_unread) {
  for (const bool ends_early : {false, true}) {
    io::reader file(path);
    io::window_reader source(file, half_seconds(1'000'000), {.ends_at_last_window = ends_early});
    EXPECT_EQ(std::ranges::distance(source), 2);
    EXPECT_EQ(source.ended_early(), ends_early);
    EXPECT_EQ(file.position_bytes() < recording().size(), ends_early);
    EXPECT_EQ(source.stream().report().events.outside_windows,
              source.stream().report().num_events - 250'000);
  }
}

}  // namespace
}  // namespace densefold::test
