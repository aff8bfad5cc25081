// Events where the GPU divides them: at the edges of tiles, chunks, pushes, steps and planes.

#include <algorithm>
#include <array>
#include <tuple>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/jobs.hpp"
#include "dispatch/dispatcher.hpp"
#include "events/event_input.hpp"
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
  work.op.rules.time_jump = random.pick({on_time_jump::drop, on_time_jump::restart});
  for (int jump = 0; jump < count; ++jump) {
    const auto first =
        work.input.begin() + std::max<std::size_t>(index_near_an_edge(random, work), 1);
    const bool lasts = work.op.rules.time_jump == on_time_jump::restart;
    const auto last = lasts || first == work.input.end() ? work.input.end() : first + 1;
    std::for_each(first, last, [](event& each) { each.t -= 1'000'000; });
  }
}

job job_with_faults(random_source& random) {
  job work = random_job(random, 2 * tile + 1);
  work.op.rules.time_jump = random.pick({on_time_jump::error, on_time_jump::restart});
  work.op.rules.outside_sensor = on_outside_sensor::error;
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
    return context::open("cuda",
                         {.chunk_events = random.pick<std::uint64_t>({0, 0, 150, tile, tile + 1}),
                          .memory = GetParam().options.memory,
                          .budget_bytes = random.pick<std::uint64_t>({0, 70'000, 200'000})});
  }

  static memory_kind some_memory(random_source& random, bool is_for_host = false) {
    if (GetParam().options.memory == gpu_memory::managed && random.one_in(2)) {
      return memory_kind::managed;
    }
    return random.pick({memory_kind::host, memory_kind::pinned,
                        is_for_host ? memory_kind::host : memory_kind::device});
  }

  /// Returns the fault that the reference found.
  static fault_kind check_on_some_gpu(random_source& random, const job& work, bool in_steps) {
    context gpu = open_some_gpu(random);
    const placement where{some_memory(random, is_raw(work.format)), some_memory(random)};
    const answer actual = (in_steps ? accumulate_in_steps : accumulate)(gpu, work, where);
    return expect_as_the_reference(work, actual);
  }
};
DENSEFOLD_ON_EVERY_BACKEND(gpu_events);

TEST_P(gpu_events, results_do_not_depend_on_chunks_pushes_steps_memory_or_budget) {
  for_seeds(24, [](random_source& random) {
    job work = random_job(random, random.between(1, 3) * tile + random.between(-1, 1));
    if (random.one_in(2)) add_time_jumps(random, work);
    for (const bool in_steps : {false, true}) {
      EXPECT_EQ(check_on_some_gpu(random, work, in_steps), fault_kind::none);
    }
  });
}

TEST_P(gpu_events, tiles_that_need_no_repair_may_lie_beside_any_others) {
  for_seeds(24, [](random_source& random) {
    job work = calm_job(random, 5 * tile + random.between(-1, 1));
    if (random.one_in(2)) work.input[index_near_an_edge(random, work)].t += 9'000;
    if (random.one_in(2)) work.input[index_near_an_edge(random, work)].t -= 1;
    if (random.one_in(2)) add_time_jumps(random, work, 1);
    for (const bool in_steps : {false, true}) {
      EXPECT_EQ(check_on_some_gpu(random, work, in_steps), fault_kind::none);
    }
  });
}

TEST_P(gpu_events, a_gap_or_a_time_out_of_range_is_found_among_sorted_times) {
  for_seeds(6, [](random_source& random) {
    job work = calm_job(random, 2 * tile + 1);
    const bool is_gap = random.one_in(2);
    work.op.rules.max_gap_us = is_gap ? 1000 : no_limit;
    std::for_each(work.input.begin() + std::max<std::size_t>(index_near_an_edge(random, work), 1),
                  work.input.end(),
                  [=](event& each) { each.t += is_gap ? 1001 : max_time_us + 1; });
    EXPECT_EQ(check_on_some_gpu(random, work, random.one_in(2)),
              is_gap ? fault_kind::time_gap : fault_kind::time_range);
  });
}

TEST_P(gpu_events, raw_words_may_be_cut_anywhere_and_their_clock_may_wrap) {
  for_seeds(12, [](random_source& random) {
    const job work =
        random_raw_job(random, random.pick({encoding::evt2, encoding::evt3}),
                       random.between(1, 2) * cuda::tile_words + random.between(-1, 1));
    for (const bool in_steps : {false, true}) {
      EXPECT_EQ(check_on_some_gpu(random, work, in_steps), fault_kind::none);
    }
  });
}

TEST_P(gpu_events, the_first_of_several_faults_is_named_as_the_reference_names_it) {
  std::array<int, 5> faults_of_each_kind{};
  for_seeds(48, [&](random_source& random) {
    const job work = job_with_faults(random);
    ++faults_of_each_kind.at(static_cast<int>(check_on_some_gpu(random, work, random.one_in(2))));
  });
  for (int kind = 1; kind < 5; ++kind) EXPECT_GT(faults_of_each_kind.at(kind), 0) << kind;
}

TEST_P(gpu_events, surveys_agree_with_the_reference) {
  context reference = context::open("reference");
  const auto figures = [](context& ctx, const job& work, memory_kind memory) {
    const auto times = run_in_pushes(ctx, survey_operation{work.op.rules}, {}, work, memory);
    const auto extent = run_in_pushes(ctx, survey_operation{{}, true}, {}, work, memory).survey;
    return std::array{times.survey.first_us, times.survey.latest_us, extent.max_x, extent.max_y};
  };
  for_seeds(4, [&](random_source& random) {
    job work = random_job(random, 2 * tile + random.between(-1, 1));
    add_time_jumps(random, work);
    work.input[index_near_an_edge(random, work)].x = 1LL << 40;
    work.input[index_near_an_edge(random, work)].y = 77;
    context gpu = open_some_gpu(random);
    for (const memory_kind memory : {memory_kind::device, some_memory(random, true)}) {
      EXPECT_EQ(figures(gpu, work, memory), figures(reference, work, memory_kind::host));
    }
  });
}

TEST_P(gpu_events, the_latest_time_may_be_a_whole_backstep_ahead_of_the_last) {
  stream input(3 * tile);
  for (event& each : input) each.t = -500;
  input[7].t = -400;
  const job work{.input = input, .push_ends = {input.size()}};
  const survey_operation op{{.max_backstep_us = 100}};
  EXPECT_EQ(run_in_pushes(ctx(), op, {}, work, memory_kind::device).survey.latest_us, -400);
}

TEST_P(gpu_events, a_tick_starts_or_moves_the_clock_that_later_events_are_held_at) {
  std::int32_t count = 0;
  const std::array arguments{to_read(nullptr, 0), to_write(&count, sizeof count)};
  const operation op =
      accumulate_operation{.sensor = {1, 1}, .slots = 1, .output_type = dtype::int32};
  const stream events = at_times({90, 150});
  const event_input lent("test", events);
  dispatcher& seam = dispatcher::start_call(ctx());
  seam.begin(op, arguments, memory_kind::host);
  seam.step(tick_step{100});
  seam.step(open_step{{100, 200}});
  seam.push(lent.get());
  EXPECT_EQ(seam.step(take_step{200}).position.time_us, 150);
  seam.step(tick_step{120});
  seam.step(tick_step{200});
  seam.step(close_step{});
  EXPECT_EQ(count, 2);

  seam.push(lent.get());
  const stream_position held = seam.step(take_step{200}).position;
  EXPECT_EQ(std::tuple(held.num_taken, held.is_paused, held.time_us), std::tuple(2, true, 200));
  EXPECT_EQ(seam.step(take_step{201}).tally.time_held, 3);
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

TEST_P(gpu_events, planes_do_not_grow_with_the_number_of_windows) {
  context gpu = context::open("cuda", {.chunk_events = 1000});
  random_source random(2);
  const stream input = random_stream(random, {{20, 20}, 1500});
  const auto scratch_besides_slices = [&](std::int64_t bins) {
    time_surface(gpu, input, {.sensor = {20, 20}, .bins = bins, .tau_us = 100});
    // The slices are both on the host and on the device.
    return gpu.last_report().costs.scratch_bytes - 2 * bins * sizeof(slice);
  };
  EXPECT_EQ(scratch_besides_slices(60), scratch_besides_slices(10));
}

}  // namespace
}  // namespace densefold::test
