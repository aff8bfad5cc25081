// Seeking, filters and sinks, against reading the file whole and calling on the array.

#include <numeric>
#include <random>

#include "densefold/events.hpp"
#include "densefold/io.hpp"
#include "events/streams.hpp"
#include "io/files.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

/// Keeps all values, as a call on the whole array would give them.
struct stacking_sink final : io::window_sink {
  void expect(std::uint64_t count) override { expected = count; }
  void append(const events::window& next) override {
    EXPECT_EQ(next.index, num_windows++);
    const values own = values_of(next.values);
    all.insert(all.end(), own.begin(), own.end());
  }

  std::optional<std::uint64_t> expected;
  std::uint64_t num_windows = 0;
  values all;
};

class pipeline : public ::testing::Test {
 protected:
  static constexpr events::sensor_size sensor{32, 16};
  static constexpr std::int64_t count = 400'000;
  static constexpr events::pixel hot{3, 4};

  /// An event every 10 us for 4 s, but none from 2 s to 2.5 s. Some step back, and a tenth are of
  /// one pixel.
  static events::table generated() {
    std::mt19937 random(7);
    events::table all;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t t =
          1000 + 10 * i + (i >= count / 2 ? 500'000 : 0) - (i % 97 == 0 ? 35 : 0);
      const bool is_hot = i % 10 == 0;
      all.push_back(t, is_hot ? hot.x : random() % sensor.width,
                    is_hot ? hot.y : random() % sensor.height, random() % 2);
    }
    return all;
  }

  template <class Writer>
  std::filesystem::path written(const char* name) {
    Writer writer(folder / name, sensor);
    writer.append(whole);
    writer.commit();
    return folder / name;
  }

  std::filesystem::path as_npy() {
    io::write_npy(folder / "in.npy", whole);
    return folder / "in.npy";
  }

  struct result {
    values all;
    std::uint64_t num_read = 0;
  };

  result through(const std::filesystem::path& path, const events::representation& what,
                 const io::event_filters& filters = {}, bool has_index = false) {
    io::reader file(path, {.sensor = sensor});
    std::optional<io::time_index> index;
    if (has_index) index.emplace(file);
    io::window_reader windows(ctx, file, what, filters,
                              {.seeks = true, .index = index ? &*index : nullptr});
    stacking_sink sink;
    windows.write_to(sink);
    return {sink.all, windows.report().num_events};
  }

  context ctx = context::open("cpu", {.threads = 2});
  scratch_folder folder;
  events::table whole = generated();
};

TEST_F(pipeline, seeks_to_the_windows_and_gives_the_same_tensors) {
  using namespace events;
  constexpr std::int64_t start = 3'000'003, end = 3'050'000;
  const std::vector<interval> list{{3'040'000, 3'060'000}, {start, 3'010'000}};
  const std::vector<std::int64_t> ends{3'020'000, end};
  const std::vector<representation> cases{
      voxel_options{.sensor = sensor, .bins = 5, .start_us = start, .end_us = end},
      voxel_options{.sensor = sensor, .bins = 3, .windows = {.list = list}},
      surface_options{.sensor = sensor, .times_us = ends, .tau_us = 1e4, .start_us = start},
      histogram_options{.sensor = sensor, .start_us = start, .end_us = end},
      histogram_options{.sensor = sensor,
                        .windows = {.duration_us = 9'000, .ends_us = ends},
                        .convention = convention::rvt},
      // Its last window reaches 0.3 s past the end.
      frame_options{.sensor = sensor,
                    .window_us = 3.5e5,
                    .keep_partial = true,
                    .start_us = start,
                    .end_us = end,
                    .convention = convention::tonic}};
  // The first two are too small to be worth skimming, and so seek only with an index.
  const std::pair<std::filesystem::path, bool> files[]{{written<io::raw_writer>("in.raw"), true},
                                                       {written<io::hdf5_writer>("in.h5"), true},
                                                       {as_npy(), false}};
  for (const representation& what : cases) {
    const values expected = values_of(compute(ctx, whole, what));
    for (const auto& [path, has_index] : files) {
      SCOPED_TRACE(path.filename().string() + ", case " + std::to_string(&what - cases.data()));
      const result found = through(path, what, {}, has_index);
      EXPECT_TRUE(are_close(found.all, expected));
      EXPECT_LT(found.num_read, count * 3 / 4);
    }
  }
}

// Here the index has several entries to one step of EVT3's clock, and so their bounds overlap.
TEST_F(pipeline, ends_after_the_window_in_a_busy_recording) {
  whole = {};
  for (std::int64_t i = 0; i < 3'000'000; ++i) whole.push_back(i / 100, i % 29, i % 13, 1);
  const auto path = written<io::raw_writer>("in.raw");
  for (std::int64_t start_us = 1000; start_us < 12'000; start_us += 1700) {
    const events::frame_options frame{
        .sensor = sensor, .bins = 1, .start_us = start_us, .end_us = start_us + 99};
    const result found = through(path, frame, {}, true);
    EXPECT_EQ(std::reduce(found.all.begin(), found.all.end()), 10'000) << start_us;
    EXPECT_LT(found.num_read, 1'000'000) << start_us;
  }
}

TEST_F(pipeline, gives_the_same_tensors_where_it_cannot_skip_the_start) {
  using namespace events;
  const std::vector<std::int64_t> ends{700'000};
  const std::vector<representation> cases{
      voxel_options{.sensor = sensor, .bins = 5, .end_us = 700'000},
      histogram_options{.sensor = sensor, .windows = {.duration_us = 300'000}},
      histogram_options{.sensor = sensor, .end_us = 700'000, .windows = {.duration_us = 300'000}},
      surface_options{.sensor = sensor, .times_us = ends, .tau_us = 1e4},
      frame_options{.sensor = sensor, .windows = {.count = 1000, .ends_us = ends}},
      frame_options{.sensor = sensor,
                    .bins = 2,
                    .start_us = 600'000,
                    .end_us = 700'000,
                    .rules = {.time_jump = on_time_jump::restart}}};
  for (const auto& path : {as_npy(), written<io::raw_writer>("in.raw")}) {
    for (const representation& what : cases) {
      const values expected = values_of(compute(ctx, whole, what));
      for (const bool has_index : {false, true}) {
        SCOPED_TRACE(path.filename().string() + ", case " + std::to_string(&what - cases.data()));
        EXPECT_TRUE(are_close(through(path, what, {}, has_index).all, expected)) << has_index;
      }
      io::reader file(path);
      io::window_reader counted(ctx, file, what, {}, {.seeks = true});
      counted.preview_file();
      stacking_sink sink;
      counted.write_to(sink);
      EXPECT_TRUE(are_close(sink.all, expected));
      EXPECT_EQ(sink.expected, sink.num_windows);
    }
  }
}

TEST_F(pipeline, a_time_far_ahead_at_the_end_of_a_block_does_not_end_it) {
  const events::frame_options frames{
      .sensor = sensor, .bins = 5, .start_us = 0, .end_us = 4'000'000};
  std::int64_t first_block = 0;
  const auto note = [&](const io::progress& now) {
    first_block += first_block == 0 ? now.num_events : 0;
  };
  {
    io::reader file(as_npy());
    stacking_sink sink;
    io::window_reader(ctx, file, frames, {}, {.on_progress = note}).write_to(sink);
  }
  ASSERT_GT(first_block, 0);
  ASSERT_LT(first_block, count / 2);
  for (const std::int64_t after : {0, 500}) {
    whole = generated();
    for (std::int64_t i = first_block - 1; i < first_block + after; ++i) whole.t[i] += 60'000'000;
    for (const bool has_index : {false, true}) {
      EXPECT_TRUE(fails_with<data_error>({"max_backstep_us"},
                                         [&] { through(as_npy(), frames, {}, has_index); }));
    }
  }
}

TEST_F(pipeline, tells_a_quiet_window_from_one_on_another_clock) {
  const auto path = as_npy();
  const auto frame = [](std::int64_t start_us) {
    return events::frame_options{
        .sensor = sensor, .bins = 1, .start_us = start_us, .end_us = start_us + 1000};
  };
  for (const bool has_index : {false, true}) {
    EXPECT_TRUE(are_close(through(path, frame(2'200'000), {}, has_index).all, values(2 * 32 * 16)));
    EXPECT_TRUE(fails_with<data_error>({"the events from 965 to 4500990 us"},
                                       [&] { through(path, frame(9'000'000), {}, has_index); }));
  }
}

TEST_F(pipeline, never_seeks_past_a_clock_reset_that_matters) {
  for (std::int64_t i = count * 3 / 4; i < count; ++i) whole.t[i] -= 3'000'000;
  const auto path = as_npy();
  events::frame_options frame{.sensor = sensor, .bins = 2, .start_us = 600'000, .end_us = 700'000};
  EXPECT_TRUE(fails_with<data_error>({"max_backstep_us"}, [&] { through(path, frame, {}, true); }));
  frame = {.sensor = sensor,
           .bins = 2,
           .start_us = 3'400'000,
           .end_us = 3'900'000,
           .rules = {.time_jump = events::on_time_jump::restart}};
  EXPECT_TRUE(
      are_close(through(path, frame, {}, true).all, values_of(events::frames(ctx, whole, frame))));
}

TEST_F(pipeline, says_that_a_fault_after_a_seek_is_not_numbered_from_the_start) {
  whole.t[300'000] = 0;
  const events::frame_options frame{
      .sensor = sensor, .bins = 1, .start_us = 3'490'000, .end_us = 3'510'000};
  EXPECT_TRUE(
      fails_with<data_error>({"is at 0 us", "numbered from shortly before the first window"},
                             [&] { through(as_npy(), frame); }));
}

TEST_F(pipeline, filters_as_the_calls_on_an_array_do_also_after_a_seek) {
  const auto steps = [](const events::transform& before) {
    return before.crop({2, 2}, {20, 10}).drop(std::vector<events::pixel>{{5, 5}}).flip_polarity();
  };
  const auto denoised = events::filter(ctx, whole, {.sensor = sensor, .denoise_us = 3000});
  const auto clean =
      events::filter(ctx, denoised.events, {.sensor = sensor, .refractory_us = 2000});
  const auto path = as_npy();
  for (const std::int64_t start_us : {0, 1'310'721, 3'000'000}) {
    events::frame_options frames{.sensor = sensor,
                                 .bins = 4,
                                 .start_us = start_us,
                                 .end_us = start_us + 8000,
                                 .transform = steps(events::transform(sensor))};
    const result found =
        through(path, frames, {.denoise_us = 3000, .refractory_us = 2000, .hot_pixel_hz = 1000});
    frames.transform = steps(events::transform(sensor).drop({&hot, 1}));
    EXPECT_TRUE(are_close(found.all, values_of(events::frames(ctx, clean.events, frames))))
        << start_us;
  }
  const events::frame_options image{.sensor = sensor, .bins = 1, .dtype = dtype::int32};
  events::frame_options without_hot = image;
  without_hot.transform = events::transform(sensor).drop({&hot, 1});
  EXPECT_TRUE(are_close(through(path, image, {.hot_pixel_hz = 1000}, true).all,
                        values_of(events::frames(ctx, whole, without_hot))));
}

TEST_F(pipeline, counts_its_windows_when_the_output_heads_past_the_limit) {
  const auto path = written<io::raw_writer>("in.raw");
  const events::frame_options frames{.sensor = sensor, .window_us = 1000, .dtype = dtype::int64};
  constexpr std::uint64_t num_windows = 4501, size_bytes = num_windows * 2 * 32 * 16 * 8;
  for (const std::uint64_t limit : {size_bytes, size_bytes - 1}) {
    io::reader file(path);
    io::window_reader windows(ctx, file, frames);
    stacking_sink sink;
    if (limit == size_bytes) {
      windows.write_to(sink, limit);
      EXPECT_TRUE(are_close(sink.all, values_of(events::frames(ctx, whole, frames))));
    } else {
      EXPECT_TRUE(fails_with<limit_error>({"would take " + std::to_string(size_bytes)},
                                          [&] { windows.write_to(sink, limit); }));
      EXPECT_LT(sink.num_windows, num_windows / 4);
    }
  }
}

TEST_F(pipeline, writes_npy_or_hdf5_whole_or_not_at_all) {
  const auto path = as_npy();
  const events::frame_options frames{.sensor = sensor, .window_us = 500'000};
  for (const char* name : {"out.npy", "out.H5"}) {
    for (const bool commits : {false, true}) {
      {
        io::reader file(path);
        io::window_reader windows(ctx, file, frames);
        io::tensor_writer output(folder / name, windows);
        windows.write_to(output);
        if (commits) output.commit();
      }
      ASSERT_EQ(std::filesystem::exists(folder / name), commits);
    }
  }
  EXPECT_TRUE(contents_of(folder / "out.H5").starts_with("\x89HDF"));
  io::write_npy(folder / "expected.npy", events::frames(ctx, whole, frames));
  EXPECT_EQ(npy_data(contents_of(folder / "out.npy")),
            npy_data(contents_of(folder / "expected.npy")));
}

TEST_F(pipeline, stops_reading_ahead_when_the_sink_throws) {
  struct failing_sink final : io::window_sink {
    void append(const events::window&) override { throw std::range_error("full"); }
  } sink;
  io::reader file(as_npy());
  io::window_reader windows(ctx, file, events::frame_options{.sensor = sensor, .window_us = 1000});
  EXPECT_THROW(windows.write_to(sink), std::range_error);
  EXPECT_THROW(windows.next(), argument_error);
  file.rewind();
  EXPECT_EQ(io::read(file).events.size(), count);
}

}  // namespace
}  // namespace densefold::test
