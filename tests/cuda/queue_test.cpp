// Queued calls among the caller's streams, and in CUDA graphs.

#include "densefold/events/queue.hpp"

#include <array>

#include "cuda/callers_stream.hpp"
#include "events/oracle.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

class gpu_queue : public backend_test {
 protected:
  static constexpr std::size_t size = 900;

  static stream some_events(std::uint64_t seed) {
    random_source random(seed);
    return random_stream(random, {{7, 5}, size, 0, 3, true});
  }

  storage on_device(const stream& input) {
    storage made = ctx().allocate(size * sizeof(event), memory_kind::device);
    ctx().copy({input.data(), made.size_bytes()}, made.bytes());
    return made;
  }

  static events::view events_in(const storage& records) {
    return from_records(std::span(static_cast<const event*>(records.data()), size),
                        memory_kind::device);
  }

  tensor room_for_a_grid(memory_kind memory) { return {ctx(), {3, 5, 7}, dtype::float32, memory}; }
  values grid_of(const stream& input) const {
    return oracle::compute(oracle::in_order(input), voxels);
  }

  const voxel_options voxels{.sensor = {7, 5}, .bins = 3};
};
DENSEFOLD_ON_EVERY_BACKEND(gpu_queue);

TEST_P(gpu_queue, each_call_is_in_order_on_its_own_stream_and_the_host_does_not_wait) {
  struct lane {
    callers_stream queue;
    storage source, input;
    tensor out, read;
  };
  std::array<lane, 3> lanes;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    lanes.at(i).source = on_device(some_events(i));
    lanes.at(i).input = on_device(stream(size));
    lanes.at(i).out = room_for_a_grid(memory_kind::device);
    lanes.at(i).read = room_for_a_grid(memory_kind::pinned);
    enqueue_into(ctx(), events_in(lanes.at(i).input), voxels, lanes.at(i).out);
  }
  wait_for_queued(ctx());
  for (lane& each : lanes) {
    copy_late(each.source.bytes(), each.input.bytes(), each.queue);
    enqueue_into(ctx(), events_in(each.input), voxels, each.out, cudaStream_t{each.queue});
    EXPECT_EQ(ctx().last_report().costs.waits, 0);
    copy_late(each.out.bytes(), each.read.bytes(), each.queue);
  }
  for (std::size_t i = lanes.size(); i-- > 0;) {
    ASSERT_EQ(cudaStreamSynchronize(lanes.at(i).queue), cudaSuccess);
    EXPECT_TRUE(are_close(values_of(lanes.at(i).read), grid_of(some_events(i))));
  }
}

TEST_P(gpu_queue, an_error_is_thrown_by_the_first_call_after_the_gpu_has_found_it) {
  stream faulty = some_events(1);
  faulty[500].t = -90'000;
  tensor out = room_for_a_grid(memory_kind::pinned);
  enqueue_into(ctx(), faulty, voxels, out);
  ASSERT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
  EXPECT_EQ(values_of(out), values(105));
  EXPECT_TRUE(fails_with<data_error>({"event 500"},
                                     [&] { enqueue_into(ctx(), some_events(1), voxels, out); }));
}

TEST_P(gpu_queue, a_graph_reads_the_events_of_each_launch_and_keeps_the_first_error) {
  const callers_stream queue;
  storage input = on_device(stream(size));
  const std::vector<events::view> samples{events_in(input), subrange(events_in(input), 0, 100)};
  tensor out(ctx(), {2, 3, 5, 7}, dtype::float32, memory_kind::device);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(queue, cudaStreamCaptureModeGlobal), cudaSuccess);
  const pending done = enqueue_batch_into(ctx(), samples, voxels, out, cudaStream_t{queue});
  ASSERT_EQ(cudaStreamEndCapture(queue, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&runnable, graph, 0), cudaSuccess);
  const auto launch_on = [&](const stream& next) {
    ASSERT_EQ(cudaStreamSynchronize(queue), cudaSuccess);
    ctx().copy({next.data(), input.size_bytes()}, input.bytes());
    ASSERT_EQ(cudaGraphLaunch(runnable, queue), cudaSuccess);
  };

  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const stream next = some_events(seed);
    // The context's own scratch grows in between.
    voxel_grid(ctx(), stream(3000 << seed), voxels);
    launch_on(next);
    EXPECT_EQ(done.sample_reports().at(0).events.time_reordered, oracle::count_backsteps(next));
    values expected = grid_of(next);
    const values second = grid_of(stream(next.begin(), next.begin() + 100));
    expected.insert(expected.end(), second.begin(), second.end());
    EXPECT_TRUE(are_close(values_of(copy_to(ctx(), out, memory_kind::host)), expected));

    stream faulty = next;
    faulty[500].t = -90'000;
    launch_on(faulty);
    launch_on(next);
    EXPECT_TRUE(fails_with<data_error>({"sample 0", "event 500"}, [&] { done.wait(); }));
  }
  cudaGraphExecDestroy(runnable);
  cudaGraphDestroy(graph);
}

TEST_P(gpu_queue, a_call_that_must_wait_is_refused_in_a_capture_which_it_leaves_sound) {
  const callers_stream queue;
  const storage input = on_device(some_events(0));
  tensor out = room_for_a_grid(memory_kind::device);
  const frame_options by_duration{.sensor = {7, 5}, .window_us = 100};
  ASSERT_EQ(cudaStreamBeginCapture(queue, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_TRUE(fails_with<argument_error>({"graph"}, [&] {
    enqueue_into(ctx(), events_in(input), by_duration, out, cudaStream_t{queue});
  }));
  EXPECT_TRUE(fails_with<argument_error>(
      {"graph"}, [&] { enqueue(ctx(), events_in(input), voxels, cudaStream_t{queue}); }));
  EXPECT_TRUE(fails_with<argument_error>({"ordinary host memory"}, [&] {
    enqueue_into(ctx(), some_events(0), voxels, out, cudaStream_t{queue});
  }));
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(queue, &graph), cudaSuccess);
  cudaGraphDestroy(graph);
}

}  // namespace
}  // namespace densefold::test
