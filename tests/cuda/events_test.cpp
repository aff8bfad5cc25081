// Events where the GPU divides them: at the edges of tiles, chunks, pushes and the ring of planes.

#include <algorithm>
#include <array>
#include <tuple>

#include "core/dispatcher.hpp"
#include "cuda/events/kernels.hpp"
#include "events/event_input.hpp"
#include "events/streams.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using namespace detail;
using namespace events;

constexpr std::int64_t tile = cuda::tile_events;
constexpr sensor_size sensor{7, 5};

/// An accumulation, in the seam's terms.
struct job {
  accumulate_operation op{.sensor = sensor};
  std::vector<slice> slices;
  stream input;
  std::vector<std::size_t> push_ends;
};

struct answer {
  outcome found;
  values output;
};

outcome run_in_pushes(context& ctx, const operation& op, buffers arguments, const job& work,
                      memory_kind memory) {
  dispatcher& seam = dispatcher::start_call(ctx);
  seam.begin(op, arguments, memory);
  std::size_t begin = 0;
  for (const std::size_t end : work.push_ends) {
    // Freed at once, since the backend has to be done with it.
    const stored part =
        copy_to(ctx, from_records(std::span(work.input).subspan(begin, end - begin)), memory);
    seam.push(event_input("test", part).get());
    begin = end;
  }
  return seam.finish();
}

answer accumulate(context& ctx, const job& work, memory_kind input_memory = memory_kind::host,
                  memory_kind output_memory = memory_kind::host) {
  const auto size = static_cast<std::int64_t>(work.slices.size() * work.op.cells());
  tensor output(ctx, {size}, work.op.output_type, output_memory);
  const std::array arguments{to_read(work.slices.data(), work.slices.size() * sizeof(slice)),
                             to_write(output.bytes().data, output.bytes().size, output_memory)};
  const outcome found = run_in_pushes(ctx, work.op, arguments, work, input_memory);
  if (found.fault.kind != fault_kind::none) return {found, {}};
  return {found, values_of(copy_to(ctx, output, memory_kind::host))};
}

/// Returns the fault that the reference found.
fault_kind expect_as_the_reference(const job& work, const answer& actual) {
  context reference = context::open("reference");
  const answer expected = accumulate(reference, work);
  const auto members = [](const event_fault& fault) {
    return std::tuple(static_cast<int>(fault.kind), fault.index, fault.first, fault.second);
  };
  EXPECT_EQ(members(actual.found.fault), members(expected.found.fault));
  if (expected.found.fault.kind == fault_kind::none) {
    EXPECT_EQ(actual.found.tally, expected.found.tally);
    const double tolerance = work.op.accumulator == accumulator::latest ? 1e-14 : 0;
    EXPECT_TRUE(are_close(actual.output, expected.output, 0, tolerance));
  }
  return expected.found.fault.kind;
}

/// Up to 40 slices, which may miss either end of the stream, leave gaps or, for counts, overlap.
void choose_slices(random_source& random, job& work) {
  accumulate_operation& op = work.op;
  op.accumulator = random.pick({accumulator::count, accumulator::weighted, accumulator::latest});
  const bool counts = op.accumulator == accumulator::count;
  op.axis = counts && random.one_in(2) ? slice_axis::index : slice_axis::time;
  op.channels = op.accumulator == accumulator::weighted ? 1 : random.between(1, 2);
  op.output_type = counts ? random.pick({dtype::uint8, dtype::int32}) : dtype::float64;

  const std::int64_t count = random.between(1, 40);
  const std::int64_t stride = std::ssize(work.input) * random.between(1, 2) / count + 1;
  std::int64_t width = random.one_in(3) ? stride / 2 + 1 : stride;
  if (counts && random.one_in(2)) width = random.between(stride, 5 * stride);
  op.scale = 1;
  op.span = width;
  op.tau_us = static_cast<double>(10 * stride);
  for (std::int64_t begin = random.between(-100, 100); std::ssize(work.slices) < count;
       begin += stride) {
    work.slices.push_back(
        {begin, begin + width, op.accumulator == accumulator::latest ? begin + width : 0});
  }
}

job random_job(random_source& random, std::int64_t size) {
  job work;
  work.input = random_stream(random, {sensor, static_cast<std::size_t>(size), 0, 3, true});
  choose_slices(random, work);
  for (std::int64_t end = 0; end < size;) {
    end = std::min(size, end + random.pick<std::int64_t>({0, 1, tile, 3000, size}));
    work.push_ends.push_back(end);
  }
  return work;
}

/// An index at or beside the edge of a thread's run, a warp's, or a tile.
std::size_t index_near_an_edge(random_source& random, const job& work) {
  const auto unit = random.pick<std::int64_t>({8, 256, tile, tile});
  const std::int64_t size = std::ssize(work.input);
  return std::clamp<std::int64_t>(random.between(0, size / unit) * unit + random.between(-1, 1), 0,
                                  size - 1);
}

void add_time_jumps(random_source& random, job& work) {
  work.op.rules.time_jump = random.pick({on_time_jump::drop, on_time_jump::restart});
  for (int jump = 0; jump < 4; ++jump) {
    const auto first =
        work.input.begin() + std::max<std::size_t>(index_near_an_edge(random, work), 1);
    const bool lasts = work.op.rules.time_jump == on_time_jump::restart;
    const auto last = lasts || first == work.input.end() ? work.input.end() : first + 1;
    std::for_each(first, last, [](event& each) { each.t -= 1'000'000; });
  }
}

context open_with_some_chunk(random_source& random) {
  return context::open("cuda",
                       {.chunk_events = random.pick<std::uint64_t>({0, 150, tile, tile + 1})});
}

memory_kind some_memory(random_source& random) {
  return random.pick(
      {memory_kind::host, memory_kind::pinned, memory_kind::device, memory_kind::device});
}

using gpu_events = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(gpu_events);

TEST_P(gpu_events, outputs_and_tallies_do_not_depend_on_chunks_pushes_or_memory) {
  for (std::uint64_t seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    job work = random_job(random, random.between(1, 3) * tile + random.between(-1, 1));
    if (random.one_in(2)) add_time_jumps(random, work);
    context gpu = open_with_some_chunk(random);
    const memory_kind input_memory = some_memory(random);
    const answer actual = accumulate(gpu, work, input_memory, some_memory(random));
    EXPECT_EQ(expect_as_the_reference(work, actual), fault_kind::none);
  }
}

TEST_P(gpu_events, the_first_of_several_faults_is_named_as_the_reference_names_it) {
  std::array<int, 5> faults_of_each_kind{};
  for (std::uint64_t seed = 100; seed < 148; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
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
    context gpu = open_with_some_chunk(random);
    const answer actual = accumulate(gpu, work, some_memory(random));
    ++faults_of_each_kind.at(static_cast<int>(expect_as_the_reference(work, actual)));
  }
  for (int kind = 1; kind < 5; ++kind) EXPECT_GT(faults_of_each_kind.at(kind), 0) << kind;
}

TEST_P(gpu_events, surveys_on_the_device_agree_with_the_reference) {
  context reference = context::open("reference");
  for (std::uint64_t seed = 200; seed < 208; ++seed) {
    SCOPED_TRACE(seed);
    random_source random(seed);
    job work = random_job(random, 2 * tile + random.between(-1, 1));
    add_time_jumps(random, work);
    work.input[index_near_an_edge(random, work)].x = 1LL << 40;
    work.input[index_near_an_edge(random, work)].y = 77;
    context gpu = open_with_some_chunk(random);
    const auto survey = [&](context& ctx, memory_kind memory) {
      const auto times =
          run_in_pushes(ctx, survey_operation{work.op.rules}, {}, work, memory).survey;
      const auto extent = run_in_pushes(ctx, survey_operation{{}, true}, {}, work, memory).survey;
      return std::array{times.first_us, times.latest_us, extent.max_x, extent.max_y};
    };
    EXPECT_EQ(survey(gpu, memory_kind::device), survey(reference, memory_kind::host));
  }
}

TEST_P(gpu_events, packed_records_and_columns_give_the_same_bits_on_the_device) {
  struct [[gnu::packed]] record {
    std::int16_t x, y;
    std::int64_t t;
    bool p;
  };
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
