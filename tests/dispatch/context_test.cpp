#include <algorithm>
#include <array>
#include <cstdlib>

#include "dispatch/dispatcher.hpp"
#include "events/event_input.hpp"
#include "events/streams.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

const events::frame_options one_pixel{.sensor = {1, 1}, .bins = 1};

TEST(context, the_default_backend_comes_from_the_environment) {
  setenv("DENSEFOLD_BACKEND", "reference", 1);
  EXPECT_EQ(context::open().name(), "reference");
  EXPECT_EQ(context::open("noop").name(), "noop");
  unsetenv("DENSEFOLD_BACKEND");
  EXPECT_EQ(context::open().name(), "cpu");
}

TEST(context, says_what_its_backend_can_do) {
  const auto of = [](const char* name) {
    const backend_capabilities can = context::open(name).capabilities();
    return std::array{can.computes, can.uses_threads, can.runs_on_gpu, can.may_use_gpu,
                      can.is_remote};
  };
  EXPECT_EQ(of("cpu"), (std::array{true, true, false, false, false}));
  EXPECT_EQ(of("auto"), (std::array{true, true, false, true, false}));
  EXPECT_EQ(of("reference"), (std::array{true, false, false, false, false}));
  EXPECT_EQ(of("noop"), (std::array{false, false, false, false, false}));
}

TEST(context, an_unknown_backend_is_refused_with_the_known_ones) {
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:1x", "CPU"}) {
    EXPECT_TRUE(fails_with<argument_error>({name, "cpu, cuda"}, [&] { context::open(name); }));
  }
}

TEST(context, every_listed_backend_opens_or_gives_the_listed_reason) {
  setenv("DENSEFOLD_RUNNER_DIR", "/nonexistent", 1);  // Not the user's own.
  std::vector<std::string> names;
  for (const backend_info& backend : list_backends()) {
    if (!backend.name.starts_with("runner:")) names.push_back(backend.name);
    EXPECT_NE(backend.detail, "");
    if (backend.available) {
      EXPECT_EQ(context::open(backend.name).name(), backend.name);
    } else {
      EXPECT_TRUE(
          fails_with<backend_error>({backend.detail}, [&] { context::open(backend.name); }));
    }
  }
  EXPECT_EQ(names, (std::vector<std::string>{"cpu", "cuda", "auto", "reference", "noop"}));
}

TEST(context, auto_keeps_a_small_call_on_the_cpu) {
  context ctx = context::open("auto");
  EXPECT_EQ(values_of(events::frames(ctx, at_times({1, 2}), one_pixel)), (values{0, 2}));
  EXPECT_EQ(ctx.last_report().backend, "cpu");
}

TEST(context, auto_takes_a_long_stream_to_the_gpu_only_if_there_is_one) {
  using namespace detail;
  context ctx = context::open("auto", {.threads = 1});
  const events::table chunk{std::vector<std::int64_t>(500'000), std::vector<std::uint16_t>(500'000),
                            std::vector<std::uint16_t>(500'000), std::vector<std::int8_t>(500'000)};
  const job_operation job{.cells = {.sensor = {1, 1}, .output_type = dtype::int32},
                          .bins = {.number = 1, .start_us = 0, .end_us = 1},
                          .length = 1,
                          .stream = {.whole = {10'000'000'000, 0, 0}, .knows_whole = true}};
  std::int32_t count = 0;
  placement placed;
  std::array<buffer, job_operation::first_table + 1> arguments;
  arguments[job_operation::output] = to_write(&count, sizeof count);
  arguments[job_operation::placements] = to_write(&placed, sizeof placed);
  const event_input lent("test", chunk);
  dispatcher& seam = dispatcher::start_call(ctx);
  seam.begin(job, arguments, memory_kind::host);
  seam.push(lent.get());
  stream_progress progress;
  seam.pull({.num_wanted = 2, .is_end = true}, progress);
  EXPECT_EQ(count, 500'000);
  EXPECT_EQ(ctx.last_report().backend, list_backends().at(1).available ? "cuda" : "cpu");
}

TEST(context, noop_leaves_the_output_alone) {
  context ctx = context::open("noop");
  std::int16_t out[2] = {7, 8};
  events::frames_into(ctx, at_times({1, 2}), one_pixel, {out, {1, 2, 1, 1}, dtype::int16});
  EXPECT_EQ(out[0], 7);
  EXPECT_EQ(out[1], 8);
  EXPECT_EQ(ctx.last_report().backend, "noop");
}

TEST(context, each_call_has_its_own_report) {
  context ctx = context::open("cpu");
  events::frames(ctx, stream{{0, 5, 5}}, one_pixel);
  EXPECT_EQ(ctx.last_report().events.outside_sensor, 1);
  events::bounding_sensor(ctx, at_times({0}));
  EXPECT_EQ(ctx.last_report().events, event_tally{});
  EXPECT_EQ(ctx.last_report().costs.allocations, 0);
  EXPECT_TRUE(ctx.last_report().windows.empty());
}

TEST(context, output_lives_with_the_input_unless_told_and_outlives_the_context) {
  std::optional<context> ctx = context::open("cpu");
  const events::stored shared = events::copy_to(*ctx, at_times({1, 2, 3}), memory_kind::shared);
  tensor beside = events::frames(*ctx, shared, one_pixel);
  events::frame_options on_host = one_pixel;
  on_host.memory = memory_kind::host;
  tensor elsewhere = events::frames(*ctx, shared, on_host);
  ctx.reset();
  EXPECT_EQ(beside.memory(), memory_kind::shared);
  EXPECT_EQ(elsewhere.memory(), memory_kind::host);
  EXPECT_EQ(values_of(beside), (values{0, 3}));
  EXPECT_EQ(values_of(elsewhere), (values{0, 3}));
}

TEST(context, memory_that_cannot_be_had_is_an_error) {
  context ctx = context::open("cpu");
  for (const memory_kind memory : {memory_kind::host, memory_kind::shared}) {
    EXPECT_TRUE(fails_with<limit_error>({"cannot allocate", to_string(memory)},
                                        [&] { ctx.allocate(UINT64_MAX, memory); }));
  }
  storage small = ctx.allocate(3);
  EXPECT_TRUE(
      fails_with<argument_error>({"4 bytes", "3"}, [&] { ctx.copy({"abc", 4}, small.bytes()); }));
}

TEST(tensor, values_are_typed_and_copies_are_equal) {
  context ctx = context::open("cpu");
  tensor original(ctx, {2, 3}, dtype::int32);
  std::ranges::fill(original.values<std::int32_t>(), 9);
  EXPECT_EQ(values_of(copy_to(ctx, original, memory_kind::shared)), values(6, 9));
  EXPECT_TRUE(fails_with<argument_error>({"int32", "float32"}, [&] { original.values<float>(); }));
}

TEST(tensor, impossible_shapes_are_refused) {
  EXPECT_TRUE(fails_with<argument_error>({"(2, -1)"}, [] { extents{2, -1}; }));
  EXPECT_TRUE(fails_with<argument_error>({"at most 6"}, [] { extents{1, 1, 1, 1, 1, 1, 1}; }));
  EXPECT_TRUE(fails_with<limit_error>({"2^60"}, [] { extents{1LL << 32, 1LL << 32}; }));
}

TEST(dtype, names_and_sizes_follow_the_cpp_types) {
  EXPECT_EQ(to_string(dtype_of<long long>()), "int64");
  EXPECT_EQ(to_string(dtype_of<const unsigned short>()), "uint16");
  EXPECT_EQ(parse_dtype("bool"), dtype_of<bool>());
  EXPECT_EQ(size_of(parse_dtype("float64")), sizeof(double));
  EXPECT_TRUE(fails_with<argument_error>({"\"half\""}, [] { parse_dtype("half"); }));
}

}  // namespace
}  // namespace densefold::test
