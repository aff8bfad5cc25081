// What is refused before any backend is asked to accumulate.

#include <cmath>

#include "events/streams.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

class event_arguments : public ::testing::Test {
 protected:
  template <class Error = argument_error>
  auto refuses(std::initializer_list<std::string_view> phrases, const frame_options& options) {
    return fails_with<Error>(phrases, [&] { frames(ctx, input, options); });
  }

  /// Both on the whole array and as a stream. It sets the sensor.
  auto refuses_any(std::initializer_list<std::string_view> phrases, representation wrong) {
    std::visit([&](auto& options) { options.sensor = sensor; }, wrong);
    const auto streamed = fails_with<argument_error>(phrases, [&] { open_stream(ctx, wrong); });
    return streamed ? fails_with<argument_error>(phrases, [&] { compute(ctx, input, wrong); })
                    : streamed;
  }

  context ctx = context::open("cpu");
  stream input = at_times({0, 500, 1000});
  sensor_size sensor{4, 3};
};

TEST_F(event_arguments, a_slicing_that_makes_no_sense) {
  EXPECT_TRUE(refuses({"frames", "exactly one", "0 are set"}, {.sensor = sensor}));
  EXPECT_TRUE(refuses({"exactly one", "2 are set"}, {.sensor = sensor, .bins = 2, .count = 2}));
  EXPECT_TRUE(refuses({"bins is -2"}, {.sensor = sensor, .bins = -2}));
  EXPECT_TRUE(refuses({"count is -2"}, {.sensor = sensor, .count = -2}));
  EXPECT_TRUE(refuses({"window_us is nan"}, {.sensor = sensor, .window_us = std::nan("")}));
  EXPECT_TRUE(refuses({"window_us is inf"}, {.sensor = sensor, .window_us = INFINITY}));
  EXPECT_TRUE(refuses({"overlap is 5", "(5)"}, {.sensor = sensor, .window_us = 5, .overlap = 5}));
  EXPECT_TRUE(refuses({"at least -2^53"}, {.sensor = sensor, .count = 2, .overlap = -1e18}));
  EXPECT_TRUE(refuses({"overlap is 1", "fraction"}, {.sensor = sensor, .bins = 5, .overlap = 1}));
  EXPECT_TRUE(refuses({"by time"}, {.sensor = sensor, .count = 5, .start_us = 0}));
  EXPECT_TRUE(refuses({"before"}, {.sensor = sensor, .bins = 5, .start_us = 9, .end_us = 8}));
  EXPECT_TRUE(refuses({"2^61"}, {.sensor = sensor, .bins = 5, .end_us = INT64_MAX}));
  EXPECT_TRUE(fails_with<argument_error>({"voxel_grid", "bins is 0"},
                                         [&] { voxel_grid(ctx, input, {.sensor = sensor}); }));
  EXPECT_TRUE(fails_with<argument_error>(
      {"tau_us is 0"}, [&] { time_surface(ctx, input, {.sensor = sensor, .window_us = 5}); }));
}

TEST_F(event_arguments, a_sensor_type_or_rule_that_makes_no_sense) {
  EXPECT_TRUE(refuses({"sensor is 0x0"}, {.bins = 1}));
  EXPECT_TRUE(refuses({"bool"}, {.sensor = sensor, .bins = 1, .dtype = dtype::boolean}));
  EXPECT_TRUE(refuses({"negative"}, {.sensor = sensor, .bins = 1, .rules = {.max_gap_us = -1}}));
  EXPECT_TRUE(fails_with<argument_error>({"int16", "float32 or float64"}, [&] {
    voxel_grid(ctx, input, {.sensor = sensor, .bins = 1, .dtype = dtype::int16});
  }));
}

TEST_F(event_arguments, a_tensors_own_options_out_of_range) {
  EXPECT_TRUE(refuses_any({"stacked_histogram", "bins is 0"}, histogram_options{.bins = 0}));
  EXPECT_TRUE(refuses_any({"no fraction"}, frame_options{.count = 1000, .overlap = 0.5}));
  EXPECT_TRUE(refuses_any({"no fraction"}, frame_options{.window_us = 1000, .overlap = -0.5}));
  EXPECT_TRUE(refuses_any({"cutoff is 0"}, histogram_options{.bins = 1, .cutoff = 0}));
  EXPECT_TRUE(refuses_any({"mixed_density", "bins is 63"}, density_options{.bins = 63}));
  EXPECT_TRUE(refuses_any({"cutoff is 128"}, density_options{.bins = 1, .cutoff = 128}));
  EXPECT_TRUE(refuses_any({"tore", "depth is 0"}, tore_options{.bins = 1}));
  EXPECT_TRUE(refuses_any({"depth is 33"}, tore_options{.depth = 33, .bins = 1}));
  EXPECT_TRUE(refuses_any({"times_us"}, tore_options{.depth = 1}));
  const std::vector<std::int64_t> falling{5, 4};
  EXPECT_TRUE(refuses_any({"times_us"}, tore_options{.depth = 1, .times_us = falling}));
  EXPECT_TRUE(refuses_any({"bina_rep", "bits is 65"}, bina_rep_options{.bits = 65}));
  EXPECT_TRUE(refuses_any({"frames is 0"}, bina_rep_options{.frames = 0}));
  EXPECT_TRUE(refuses_any({"hats", "patch_size is 4"}, hats_options{.patch_size = 4}));
  EXPECT_TRUE(refuses_any({"patch_size is 11"}, hats_options{.patch_size = 11}));
  EXPECT_TRUE(refuses_any({"max_age_us is -1"}, hats_options{.max_age_us = -1}));
  EXPECT_TRUE(refuses_any({"tau_us is 0"}, hats_options{.tau_us = 0}));
  const std::vector<float> short_map(23);
  EXPECT_TRUE(
      refuses_any({"rectify_map", "23"}, voxel_options{.bins = 1, .rectify_map = short_map}));
}

TEST_F(event_arguments, windows_that_make_no_sense) {
  const auto refuses_windows = [&](std::string_view phrase, const windowing& windows) {
    return refuses_any({phrase}, histogram_options{.bins = 2, .windows = windows});
  };
  const std::vector<interval> backwards{{0, 5}, {9, 8}};
  const std::vector<interval> endless{{0, INT64_MAX}};
  const std::vector<std::int64_t> ends{5};
  EXPECT_TRUE(refuses_windows("9", {.list = backwards}));
  EXPECT_TRUE(refuses_windows("2^61", {.list = endless}));
  EXPECT_TRUE(refuses_windows("duration_us", {.duration_us = 5, .count = 5}));
  EXPECT_TRUE(refuses_windows("duration_us", {.ends_us = ends}));
  EXPECT_TRUE(refuses_windows("is empty", {.duration_us = 5, .ends_us = std::span(ends).first(0)}));
  EXPECT_TRUE(refuses_windows("is empty", {.list = std::span<const interval>()}));
  EXPECT_TRUE(refuses_windows("duration_us", {.duration_us = -5}));
  EXPECT_TRUE(refuses_windows("step", {.count = 5, .step = -1}));
  EXPECT_TRUE(refuses({"windows"}, {.sensor = sensor, .window_us = 5, .windows = {.count = 2}}));
  ctx = context::open("cpu", {.max_windows = 100});
  EXPECT_TRUE(
      refuses<limit_error>({"max_windows"}, {.sensor = sensor, .windows = {.duration_us = 9}}));
}

TEST_F(event_arguments, transforms_and_filters_that_make_no_sense) {
  const transform whole(sensor);
  EXPECT_TRUE(
      refuses_any({"5x3", "4x3"}, frame_options{.bins = 1, .transform = transform({5, 3})}));
  EXPECT_THROW(void(transform().halve()), argument_error);
  EXPECT_TRUE(fails_with<argument_error>({"halve: the picture would be 0x4"},
                                         [] { void(transform({1, 8}).halve()); }));
  EXPECT_TRUE(fails_with<limit_error>({"scale: the picture would be 65536x1"},
                                      [&] { void(whole.scale(sensor_size{65536, 1})); }));
  EXPECT_THROW(void(whole.crop({}, {0, 2})), argument_error);
  EXPECT_THROW(void(whole.downsample(0, 1)), argument_error);
  EXPECT_THROW(void(whole.downsample(1, std::nan(""))), argument_error);
  EXPECT_THROW(void(whole.mask(std::vector<std::uint8_t>(11))), argument_error);

  const auto refuses_filter = [&](std::string_view phrase, const filter_options& options) {
    return fails_with<argument_error>({phrase}, [&] { filter(ctx, input, options); });
  };
  EXPECT_TRUE(refuses_filter("sensor", {.denoise_us = 5}));
  EXPECT_TRUE(refuses_filter("refractory_us", {.sensor = sensor, .refractory_us = -1}));
  EXPECT_TRUE(refuses_filter("twice", {.sensor = sensor, .denoise_us = 5, .refractory_us = 5}));
  EXPECT_TRUE(refuses_filter("time_factor", {.time_factor = 2}));
  EXPECT_TRUE(
      fails_with<argument_error>({"reverse_time"}, [] { chunk_filter({.reverse_time = true}); }));
  table room{std::vector<std::int64_t>(2), {0, 0}, {0, 0}, {0, 0}};
  const mutable_view two{{room.t.data()},
                         {room.x.data(), dtype::uint16},
                         {room.y.data(), dtype::uint16},
                         {room.p.data(), dtype::int8},
                         2};
  EXPECT_THROW(filter_into(ctx, input, {.sensor = sensor}, two), argument_error);
}

TEST_F(event_arguments, sizes_past_a_limit_name_it) {
  EXPECT_TRUE(refuses<limit_error>({"65535"}, {.sensor = {65536, 1}, .bins = 1}));
  EXPECT_TRUE(refuses<limit_error>({"2^26"}, {.sensor = {65535, 65535}, .bins = 1}));
  EXPECT_TRUE(refuses<limit_error>({"max_windows"}, {.sensor = sensor, .bins = INT64_MAX}));
  EXPECT_TRUE(refuses<limit_error>({"max_output_bytes"}, {.sensor = {8000, 8000}, .bins = 1000}));
  for (const convention rule : {convention::densefold, convention::tonic}) {
    for (const double window : {1e-4, 1e-300, 5e-324}) {
      EXPECT_TRUE(refuses<limit_error>(
          {"max_windows"}, {.sensor = sensor, .window_us = window, .convention = rule}));
    }
  }
  EXPECT_TRUE(fails_with<limit_error>({"2^63", "split"}, [&] {
    const stream many(8);
    voxel_grid(ctx, many, {.sensor = sensor, .bins = 2, .start_us = 0, .end_us = 1LL << 60});
  }));
  EXPECT_TRUE(
      fails_with<limit_error>({"x = 70000"}, [&] { bounding_sensor(ctx, stream{{0, 70000}}); }));
}

TEST_F(event_arguments, limits_can_be_set) {
  ctx = context::open("cpu", {.max_output_bytes = 96, .max_windows = 3});
  EXPECT_EQ(frames(ctx, input, {.sensor = sensor, .bins = 2}).bytes().size, 96);
  EXPECT_TRUE(refuses<limit_error>({"144 bytes", "96"}, {.sensor = sensor, .bins = 3}));
  EXPECT_TRUE(refuses<limit_error>({"4 windows", "3"}, {.sensor = {1, 1}, .bins = 4}));
}

TEST_F(event_arguments, columns_that_cannot_be_read) {
  const frame_options options{.sensor = sensor, .bins = 1};
  const std::vector<double> seconds{0.0, 0.0018, 0.7};
  const std::vector<int> zeros(3);
  EXPECT_TRUE(fails_with<argument_error>({"column t is float64", "microseconds"}, [&] {
    frames(ctx, from_columns(seconds, zeros, zeros, zeros), options);
  }));
  EXPECT_TRUE(fails_with<argument_error>(
      {"t has 3", "p 2"}, [&] { from_columns(zeros, zeros, zeros, std::vector<int>(2)); }));
  view broken = input;
  broken.p.stride_bytes = 4;
  EXPECT_TRUE(
      fails_with<argument_error>({"column p", "stride"}, [&] { frames(ctx, broken, options); }));
  broken.p.data = nullptr;
  EXPECT_TRUE(
      fails_with<argument_error>({"column p is null"}, [&] { frames(ctx, broken, options); }));
  broken = input;
  broken.size = UINT64_MAX;
  EXPECT_TRUE(fails_with<limit_error>({"cannot fit"}, [&] { frames(ctx, broken, options); }));
}

TEST_F(event_arguments, an_output_that_does_not_fit) {
  frame_options options{.sensor = sensor, .bins = 2};
  tensor out(ctx, {2, 2, 4, 3}, dtype::int16);
  EXPECT_TRUE(fails_with<argument_error>({"(2, 2, 4, 3)", "(2, 2, 3, 4)"},
                                         [&] { frames_into(ctx, input, options, out); }));
  mutable_tensor_view misplaced{
      static_cast<char*>(out.bytes().data) + 1, {2, 2, 3, 4}, dtype::int16};
  EXPECT_TRUE(fails_with<argument_error>({"aligned"},
                                         [&] { frames_into(ctx, input, options, misplaced); }));
  options.dtype = dtype::uint8;
  EXPECT_TRUE(fails_with<argument_error>({"int16", "uint8"},
                                         [&] { frames_into(ctx, input, options, misplaced); }));
}

TEST(event_table, sorting_keeps_the_order_of_equal_times) {
  table rows{{5, 1, 5, 1}, {0, 1, 2, 3}, {4, 5, 6, 7}, {1, 0, 0, 1}};
  sort_by_time(rows);
  EXPECT_EQ(rows.t, (std::vector<std::int64_t>{1, 1, 5, 5}));
  EXPECT_EQ(rows.x, (std::vector<std::uint16_t>{1, 3, 0, 2}));
  EXPECT_EQ(rows.y, (std::vector<std::uint16_t>{5, 7, 4, 6}));
  EXPECT_EQ(rows.p, (std::vector<std::int8_t>{0, 1, 1, 0}));
}

}  // namespace
}  // namespace densefold::test
