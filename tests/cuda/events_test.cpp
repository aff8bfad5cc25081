// Events where the GPU divides them: at the edges of tiles, chunks, pushes and planes.

#include <algorithm>
#include <string>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/decode.hpp"
#include "cuda/jobs.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using namespace detail;
using namespace events;

constexpr std::int64_t tile = cuda::tile_events;

/// An index at or beside the edge of a thread's run, a warp's, or a tile.
std::size_t index_near_an_edge(random_source& random, const job& work) {
  const auto unit = random.pick<std::int64_t>({8, 256, tile, tile});
  const std::int64_t size = std::ssize(work.input);
  return std::clamp<std::int64_t>(random.between(0, size / unit) * unit + random.between(-1, 1), 0,
                                  size - 1);
}

void add_time_jumps(random_source& random, job& work, int count = 4) {
  work.rules.time_jump = random.pick({on_time_jump::drop, on_time_jump::restart});
  for (int jump = 0; jump < count; ++jump) {
    const auto first =
        work.input.begin() + std::max<std::size_t>(index_near_an_edge(random, work), 1);
    const bool lasts = work.rules.time_jump == on_time_jump::restart;
    const auto last = lasts || first == work.input.end() ? work.input.end() : first + 1;
    std::for_each(first, last, [](event& each) { each.t -= 1'000'000; });
  }
}

job job_with_faults(random_source& random) {
  job work = random_job(random, 2 * tile + 1);
  work.rules.time_jump = random.pick({on_time_jump::error, on_time_jump::restart});
  work.rules.outside_sensor = on_outside_sensor::error;
  for (event& each : work.input) each.x = each.y = 1;
  for (int planted = 0; planted < 3; ++planted) {
    event& victim = work.input[index_near_an_edge(random, work)];
    if (random.one_in(3)) victim.y = random.pick<std::int64_t>({-1, 5, 1LL << 32});
    if (random.one_in(4)) continue;
    victim.t = random.pick<std::int64_t>(
        {-20'000, -20'000, 1LL << 40, -max_time_us, INT64_MAX, INT64_MIN});
  }
  return work;
}

class gpu_events : public backend_test {
 protected:
  /// Calls `check` with seeds that differ from one backend case to the next, to cover more.
  template <class Check>
  void for_seeds(int count, const Check& check) {
    std::uint64_t first = 0;
    for (const char letter : GetParam().label) first = first * 31 + letter;
    for (std::uint64_t seed = first; seed != first + count; ++seed) {
      SCOPED_TRACE(seed);
      random_source random(seed);
      check(random);
    }
  }

  /// In the case's memory mode. The smallest budget allows only a few planes and a short chunk.
  static context open_some_gpu(random_source& random) {
    return context::open(
        "cuda", {.chunk_events = random.pick<std::uint64_t>({0, 0, 150, tile, tile + 1}),
                 .memory = GetParam().options.memory,
                 .budget_bytes = random.pick<std::uint64_t>({0, 70'000, 200'000}),
                 .cells = random.pick({gpu_cells::automatic, gpu_cells::narrow, gpu_cells::wide})});
  }

  static memory_kind some_memory(random_source& random, bool is_for_host = false) {
    if (GetParam().options.memory == gpu_memory::managed && random.one_in(2)) {
      return memory_kind::managed;
    }
    return random.pick({memory_kind::host, memory_kind::pinned,
                        is_for_host ? memory_kind::host : memory_kind::device});
  }

  /// Returns the error that the reference found.
  static std::string check_on_some_gpu(random_source& random, const job& work, route way) {
    SCOPED_TRACE(static_cast<int>(way));
    context gpu = open_some_gpu(random);
    return expect_as_the_reference(
        gpu, work, {way, some_memory(random, work.format.has_value()), some_memory(random)});
  }

  static route some_stream(random_source& random) {
    return random.pick({route::recording, route::live});
  }
  static route some_route(random_source& random) {
    return random.one_in(2) ? route::call : some_stream(random);
  }
};
DENSEFOLD_ON_EVERY_BACKEND(gpu_events);

TEST_P(gpu_events, results_do_not_depend_on_chunks_pushes_route_memory_or_budget) {
  for_seeds(24, [](random_source& random) {
    job work = random_job(random, random.between(1, 3) * tile + random.between(-1, 1));
    if (random.one_in(2)) add_time_jumps(random, work);
    for (const route way : {route::call, some_stream(random)}) {
      EXPECT_EQ(check_on_some_gpu(random, work, way), "");
    }
  });
}

TEST_P(gpu_events, tiles_that_need_no_repair_may_lie_beside_any_others) {
  for_seeds(24, [](random_source& random) {
    job work = calm_job(random, 5 * tile + random.between(-1, 1));
    if (random.one_in(2)) work.input[index_near_an_edge(random, work)].t += 9'000;
    if (random.one_in(2)) work.input[index_near_an_edge(random, work)].t -= 1;
    if (random.one_in(2)) add_time_jumps(random, work, 1);
    for (const route way : {route::call, some_stream(random)}) {
      EXPECT_EQ(check_on_some_gpu(random, work, way), "");
    }
  });
}

TEST_P(gpu_events, a_gap_or_a_time_out_of_range_is_found_among_sorted_times) {
  for_seeds(6, [](random_source& random) {
    job work = calm_job(random, 2 * tile + 1);
    const bool is_gap = random.one_in(2);
    work.rules.max_gap_us = is_gap ? 1000 : no_limit;
    std::for_each(work.input.begin() + std::max<std::size_t>(index_near_an_edge(random, work), 1),
                  work.input.end(),
                  [=](event& each) { each.t += is_gap ? 1001 : max_time_us + 1; });
    EXPECT_TRUE(
        check_on_some_gpu(random, work, some_route(random)).find(is_gap ? "max_gap_us" : "2^61") !=
        std::string::npos);
  });
}

TEST_P(gpu_events, raw_words_may_be_cut_anywhere_and_their_clock_may_wrap) {
  for_seeds(12, [](random_source& random) {
    const job work =
        random_raw_job(random, random.pick({raw_format::evt2, raw_format::evt3}),
                       random.between(1, 2) * cuda::tile_words + random.between(-1, 1));
    for (const route way : {route::recording, route::live}) {
      EXPECT_EQ(check_on_some_gpu(random, work, way), "");
    }
  });
}

TEST_P(gpu_events, the_first_of_several_faults_is_named_as_the_reference_names_it) {
  std::string errors;
  for_seeds(48, [&](random_source& random) {
    const job work = job_with_faults(random);
    errors += check_on_some_gpu(random, work, some_route(random));
  });
  for (const char* cause : {"outside", "max_backstep_us", "max_gap_us", "2^61"}) {
    EXPECT_NE(errors.find(cause), std::string::npos) << cause;
  }
}

TEST_P(gpu_events, surveys_agree_with_the_reference) {
  context reference = context::open("reference");
  const auto figures = [](context& ctx, const job& work, memory_kind memory) {
    const stored placed = copy_to(ctx, work.input, memory);
    const frame_options by_microsecond{.sensor = {1, 1}, .window_us = 1, .rules = work.rules};
    return std::pair(frames_shape(ctx, placed, by_microsecond), bounding_sensor(ctx, placed));
  };
  for_seeds(4, [&](random_source& random) {
    job work = random_job(random, 2 * tile + random.between(-1, 1));
    add_time_jumps(random, work);
    for (event& each : work.input) each = {each.t, each.x % 7, each.y % 5};
    work.input[index_near_an_edge(random, work)].x = 4000;
    work.input[index_near_an_edge(random, work)].y = 77;
    context gpu = open_some_gpu(random);
    for (const memory_kind memory : {memory_kind::device, some_memory(random, true)}) {
      EXPECT_TRUE(figures(gpu, work, memory) == figures(reference, work, memory_kind::host));
    }
  });
}

TEST_P(gpu_events, the_first_and_the_latest_time_may_be_a_whole_backstep_from_the_ends) {
  stream input(3 * tile);
  for (event& each : input) each.t = -500;
  input[tile + 7].t = -600;
  input[2 * tile - 7].t = -400;
  const frame_options options{.sensor = {1, 1}, .window_us = 1, .rules = {.max_backstep_us = 100}};
  EXPECT_EQ(frames_shape(ctx(), copy_to(ctx(), input, memory_kind::device), options)[0], 201);
}

TEST_P(gpu_events, packed_records_and_columns_give_the_same_bits_on_the_device) {
  struct [[gnu::packed]] record {
    std::int16_t x, y;
    std::int64_t t;
    bool p;
  };
  constexpr sensor_size sensor{7, 5};
  random_source random(1);
  std::vector<record> records;
  table columns;
  for (const event& e : random_stream(random, {sensor, tile + 100})) {
    records.push_back(
        {static_cast<std::int16_t>(e.x), static_cast<std::int16_t>(e.y), e.t, e.p > 0});
    columns.push_back(e.t, e.x, e.y, e.p);
  }
  const voxel_options options{.sensor = sensor, .bins = 5};
  context reference = context::open("reference");
  const values expected = values_of(voxel_grid(reference, columns, options));
  for (const view& source : {from_records(records), view(columns)}) {
    const tensor grid = voxel_grid(ctx(), copy_to(ctx(), source, memory_kind::device), options);
    EXPECT_EQ(grid.memory(), memory_kind::device);
    EXPECT_EQ(values_of(copy_to(ctx(), grid, memory_kind::host)), expected);
  }
}

TEST_P(gpu_events, a_batch_that_does_not_fit_the_budget_goes_in_groups_that_do) {
  random_source random(3);
  const stream input = random_stream(random, {{7, 5}, 6400, 0, 3, true});
  std::vector<events::view> samples;
  samples.reserve(64);
  for (std::uint64_t i = 0; i < 64; ++i) samples.push_back(subrange(input, 100 * i, 100 * i + 90));
  const voxel_options options{.sensor = {7, 5}, .bins = 2};
  const values expected = values_of(batch(ctx(), samples, options));
  context small = context::open("cuda", {.budget_bytes = 200'000});
  EXPECT_EQ(values_of(batch(small, samples, options)), expected);
  EXPECT_GT(small.last_report().costs.launches, 6);
  EXPECT_LE(small.last_report().costs.launches, 4 * 6);
}

TEST_P(gpu_events, planes_do_not_grow_with_the_number_of_windows) {
  context gpu = context::open("cuda", {.chunk_events = 1000});
  random_source random(2);
  const stream input = random_stream(random, {{20, 20}, 1500});
  const auto scratch_for = [&](std::int64_t bins) {
    time_surface(gpu, input, {.sensor = {20, 20}, .bins = bins, .tau_us = 100});
    return gpu.last_report().costs.scratch_bytes;
  };
  const std::uint64_t for_few = scratch_for(10);
  // The host and the device each keep where every window lies.
  EXPECT_LE(scratch_for(60), for_few + 50 * 3 * sizeof(placement));
}

}  // namespace
}  // namespace densefold::test
