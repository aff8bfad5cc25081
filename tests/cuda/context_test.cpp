// A GPU context among the caller's other work: streams, memory, reports and processes.

#include <cuda_runtime_api.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "cuda/callers_stream.hpp"
#include "cuda/public_calls.hpp"
#include "events/oracle.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

class gpu_context : public backend_test {
 protected:
  random_source random{1};
  const stream input = random_stream(random, {{8, 8}, 3000});
  const std::uint64_t input_bytes = input.size() * sizeof(event);
  const voxel_options options{.sensor = {8, 8}, .bins = 3};
  const values expected = oracle::compute(input, options);
};
DENSEFOLD_ON_EVERY_BACKEND(gpu_context);

TEST_P(gpu_context, resident_data_stays_on_the_device_and_host_data_travels_once) {
  context gpu = context::open("cuda");
  const call_costs& costs = gpu.last_report().costs;
  constexpr double bookkeeping_bytes = 500;
  const tensor on_host = voxel_grid(gpu, input, options);
  EXPECT_NEAR(costs.to_device.bytes, input_bytes + bookkeeping_bytes / 2, bookkeeping_bytes / 2);
  EXPECT_NEAR(costs.to_host.bytes, on_host.bytes().size + bookkeeping_bytes / 2,
              bookkeeping_bytes / 2);

  const stored resident = copy_to(gpu, input, memory_kind::device);
  tensor on_device = voxel_grid(gpu, resident, options);
  voxel_grid_into(gpu, resident, options, on_device);
  EXPECT_EQ(gpu.last_report().backend, "cuda");
  EXPECT_LT(costs.to_device.bytes, bookkeeping_bytes);
  EXPECT_LT(costs.to_host.bytes, bookkeeping_bytes);
  EXPECT_EQ(costs.allocations, 0);
  EXPECT_EQ(costs.launches, 4);
  EXPECT_EQ(values_of(copy_to(gpu, on_device, memory_kind::host)), expected);
}

TEST_P(gpu_context, other_backends_take_device_data_and_auto_leaves_it_there) {
  const stored resident = copy_to(ctx(), input, memory_kind::device);
  for (const std::string_view name : {"cpu", "reference", "auto"}) {
    context other = context::open(name);
    const tensor grid = voxel_grid(other, resident, options);
    EXPECT_EQ(other.last_report().backend, name == "auto" ? "cuda" : name);
    EXPECT_EQ(grid.memory(), memory_kind::device);
    EXPECT_EQ(values_of(copy_to(ctx(), grid, memory_kind::host)), expected);
  }
}

TEST_P(gpu_context, an_owner_outlives_its_context) {
  const tensor grid = [&] {
    context brief = context::open("cuda");
    return voxel_grid(brief, copy_to(brief, input, memory_kind::device), options);
  }();
  EXPECT_EQ(values_of(copy_to(ctx(), grid, memory_kind::host)), expected);
}

TEST_P(gpu_context, a_wrong_label_is_refused_by_every_call_and_does_no_harm) {
  using enum memory_kind;
  std::vector<std::pair<memory_kind, memory_kind>> labels_and_places{
      {device, host}, {pinned, host},   {device, pinned},
      {host, device}, {shared, device}, {pinned, device}};
  // A call may allocate its result like its input, before it looks at that.
  if (GetParam().options.memory == gpu_memory::managed) {
    labels_and_places.insert(
        labels_and_places.end(),
        {{managed, host}, {managed, pinned}, {managed, device}, {pinned, managed}});
  }
  for (const char* name : {"cuda", "auto", "cpu"}) {
    context tested = context::open(name, {.threads = 2});
    for (const auto& [label, place] : labels_and_places) {
      // The CPU takes ordinary memory at its word, since it must not start CUDA for that.
      if (tested.name() == "cpu" && (label == host || label == shared)) continue;
      const std::string said = "said to be in " + std::string(to_string(label));
      const std::string is = "but is in " + std::string(to_string(place));
      for (const public_call& call : public_calls()) {
        if (label == device && !call.takes_device_input) continue;
        SCOPED_TRACE(::testing::Message()
                     << call.name << " on " << name << ": " << said << ", " << is);
        const storage wrong_input = placed(ctx(), call.input, place);
        storage wrong_output = ctx().allocate(call.expected.size(), place);
        storage output = ctx().allocate(call.expected.size());
        EXPECT_TRUE(fails_with<argument_error>({said, is}, [&] {
          call.run(tested, {wrong_input.data(), call.input.size(), label}, output.bytes());
        }));
        EXPECT_TRUE(fails_with<argument_error>({said, is}, [&] {
          call.run(tested, {call.input.data(), call.input.size()},
                   {wrong_output.data(), call.expected.size(), label});
        }));
      }
    }
    EXPECT_EQ(values_of(voxel_grid(tested, input, options)), expected);
  }
}

TEST_P(gpu_context, a_stream_that_is_being_captured_is_refused_and_the_capture_goes_on) {
  const public_call& call = public_calls().front();
  const storage pinned = placed(ctx(), call.input, memory_kind::pinned);
  storage output = ctx().allocate(call.expected.size());
  for (const char* name : {"cuda", "auto", "cpu"}) {
    for (const bool is_given : {true, false}) {
      const callers_stream captured(is_given ? cudaStreamNonBlocking : cudaStreamDefault);
      context_options settings;
      if (is_given) settings.cuda_stream = captured;
      context tested = context::open(name, settings);
      ASSERT_EQ(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal), cudaSuccess);
      EXPECT_TRUE(fails_with<argument_error>(
          {"captured into a graph"}, [&] { call.run(tested, pinned.bytes(), output.bytes()); }));
      cudaGraph_t graph = nullptr;
      ASSERT_EQ(cudaStreamEndCapture(captured, &graph), cudaSuccess);
      cudaGraphDestroy(graph);
      call.run(tested, pinned.bytes(), output.bytes());
      EXPECT_TRUE(call.is_right(ctx(), output.bytes()));
    }
  }
}

TEST_P(gpu_context, a_call_leaves_the_capture_of_another_stream_alone) {
  const stored resident = copy_to(ctx(), input, memory_kind::device);
  const callers_stream captured;
  ASSERT_EQ(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal), cudaSuccess);
  tensor grid;
  std::jthread([&] { EXPECT_NO_THROW(grid = voxel_grid(ctx(), resident, options)); }).join();
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(captured, &graph), cudaSuccess);
  cudaGraphDestroy(graph);
  EXPECT_EQ(values_of(copy_to(ctx(), grid, memory_kind::host)), expected);
}

TEST_P(gpu_context, a_filter_keeps_the_other_fields_of_records_in_any_memory) {
  struct labelled {
    std::int64_t t, x, label, y, p;
  };
  const std::vector<labelled> before(input.size(), {0, 0, 7, 0, 0});
  const std::uint64_t size_bytes = before.size() * sizeof(labelled);
  for (const char* name : {"cuda", "auto", "cpu"}) {
    for (const memory_kind memory : {memory_kind::host, memory_kind::pinned, memory_kind::device}) {
      context tested = context::open(name);
      storage room = tested.allocate(size_bytes, memory);
      tested.copy({before.data(), size_bytes}, room.bytes());
      const auto field = [&](int i) {
        return mutable_column{static_cast<std::int64_t*>(room.data()) + i, dtype::int64,
                              sizeof(labelled)};
      };
      filter_into(tested, input, {},
                  {field(0), field(1), field(3), field(4), input.size(), memory});
      std::vector<labelled> after(input.size());
      tested.copy(room.bytes(), {after.data(), size_bytes});
      EXPECT_EQ(std::ranges::count(after, 7, &labelled::label), input.size())
          << name << ", " << to_string(memory);
      EXPECT_EQ(after.back().t, input.back().t);
    }
  }
}

TEST_P(gpu_context, hats_gives_the_same_bits_in_every_run) {
  const hats_options patches{.sensor = {8, 8},
                             .cell_size = 4,
                             .patch_size = 3,
                             .max_age_us = 100,
                             .dtype = dtype::float64};
  const values first = values_of(hats(ctx(), input, patches));
  EXPECT_TRUE(are_close(first, oracle::compute(input, patches), 1e-12, 1e-12));
  for (int run = 0; run < 3; ++run) EXPECT_EQ(values_of(hats(ctx(), input, patches)), first);
}

TEST_P(gpu_context, running_out_of_memory_leaves_it_usable) {
  EXPECT_TRUE(fails_with<limit_error>({"1125899906842624 bytes of device memory", "out of memory"},
                                      [&] { ctx().allocate(1LL << 50, memory_kind::device); }));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(values_of(voxel_grid(ctx(), input, options)), expected);
}

TEST_P(gpu_context, a_device_that_does_not_exist_is_refused) {
  EXPECT_TRUE(fails_with<backend_error>({"cuda:99", "the last device is"},
                                        [] { context::open("cuda:99"); }));
}

TEST_P(gpu_context, threads_may_each_have_their_own) {
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      context own = context::open("cuda", {.chunk_events = 1000});
      EXPECT_EQ(values_of(voxel_grid(own, input, options)), expected);
    });
  }
}

TEST_P(gpu_context, a_forked_child_is_told_why_it_has_no_gpu_and_can_use_the_cpu) {
  auto inherited = std::make_unique<context>(context::open("cuda"));
  auto resident = std::make_unique<stored>(copy_to(*inherited, input, memory_kind::device));
  const auto child_is_right = [&] {
    const bool refused =
        fails_with<backend_error>({"forked", "spawn"},
                                  [&] { voxel_grid(*inherited, input, options); }) &&
        fails_with<backend_error>({"forked", "spawn"}, [] { context::open("cuda"); });
    inherited.reset();
    resident.reset();
    context cpu = context::open("auto", {.threads = 1});
    return refused && values_of(voxel_grid(cpu, input, options)) == expected;
  };
  EXPECT_EXIT(_exit(child_is_right() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace densefold::test
