// Captures and graphs: what is recorded, how it is replayed, and what spoils a capture.
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "harness.hpp"

namespace cuda_emulator::test {
namespace {

using emulated_graphs = fixture;

/// Appends a decimal digit, so that the result shows the order of the launches.
__global__ void append_digit(int* number, int digit) { *number = *number * 10 + digit; }

class owned_event {
 public:
  owned_event() { EXPECT_EQ(cudaEventCreateWithFlags(&handle_, 0), cudaSuccess); }
  owned_event(const owned_event&) = delete;
  owned_event& operator=(const owned_event&) = delete;
  ~owned_event() { cudaEventDestroy(handle_); }

  operator cudaEvent_t() const { return handle_; }

 private:
  cudaEvent_t handle_ = nullptr;
};

void make_follow(cudaStream_t follower, cudaStream_t leader) {
  const owned_event point;
  EXPECT_EQ(cudaEventRecord(point, leader), cudaSuccess);
  EXPECT_EQ(cudaStreamWaitEvent(follower, point), cudaSuccess);
}

/// Captures what `queue_work()` queues, and instantiates it if the capture succeeds.
class captured {
 public:
  captured(cudaStream_t stream, const std::function<void()>& queue_work) {
    EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    queue_work();
    cudaGraph_t graph = nullptr;
    status = cudaStreamEndCapture(stream, &graph);
    EXPECT_EQ(graph != nullptr, status == cudaSuccess);
    if (graph == nullptr) return;
    EXPECT_EQ(cudaGraphInstantiate(&executable_, graph), cudaSuccess);
    EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  }
  captured(const captured&) = delete;
  captured& operator=(const captured&) = delete;
  ~captured() {
    if (executable_ != nullptr) cudaGraphExecDestroy(executable_);
  }

  cudaError_t launch(cudaStream_t stream) const { return cudaGraphLaunch(executable_, stream); }

  cudaError_t status;

 private:
  cudaGraphExec_t executable_ = nullptr;
};

TEST_F(emulated_graphs, record_kernels_copies_and_fills_and_run_them_only_when_launched) {
  const device_ints cells(std::vector{7, 7});
  const owned_stream stream;
  void* memory = nullptr;
  ASSERT_EQ(cudaMallocHost(&memory, 2 * sizeof(int)), cudaSuccess);
  int* const pinned = static_cast<int*>(memory);
  reset();
  const captured graph(stream, [&] {
    cudaMemcpyAsync(cells.get(), pinned, sizeof(int), cudaMemcpyDefault, stream);
    launch_on(stream, 1, 1, append_digit, cells.get(), 1);
    cudaMemcpyAsync(pinned + 1, cells.get(), sizeof(int), cudaMemcpyDefault, stream);
    cudaMemsetAsync(cells.get() + 1, 0, sizeof(int), stream);
  });
  cudaDeviceSynchronize();
  EXPECT_EQ(cells.read(), (std::vector{7, 7}));
  for (const int input : {2, 3}) {
    pinned[0] = input;
    EXPECT_EQ(graph.launch(stream), cudaSuccess);
    EXPECT_NE(pinned[1], input * 10 + 1);
    cudaStreamSynchronize(stream);
    EXPECT_EQ(pinned[1], input * 10 + 1);
  }
  EXPECT_EQ(cells.read(), (std::vector{31, 0}));
  EXPECT_EQ(activity_so_far().launches, 1);
  EXPECT_EQ(activity_so_far().graph_launches, 2);
  cudaFreeHost(memory);
}

TEST_F(emulated_graphs, a_launch_follows_its_stream_and_earlier_launches_and_outlives_the_graph) {
  EXPECT_EQ(failing_schedules([] {
              const device_ints number(std::vector{0});
              const owned_stream first, second;
              {
                const captured graph(
                    first, [&] { launch_on(first, 1, 1, append_digit, number.get(), 2); });
                launch_on(first, 1, 1, append_digit, number.get(), 1);
                graph.launch(first);
                graph.launch(second);
              }
              launch_on(second, 1, 1, append_digit, number.get(), 3);
              cudaStreamSynchronize(second);
              return number.read() == std::vector{1223};
            }),
            0);
}

TEST_F(emulated_graphs, are_live_objects) {
  const owned_stream stream;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaStreamEndCapture(stream, &graph);
  EXPECT_EQ(live_objects(), 2);
  cudaGraphInstantiate(&executable, graph);
  EXPECT_EQ(live_objects(), 3);
  cudaGraphDestroy(graph);
  cudaGraphExecDestroy(executable);
  EXPECT_EQ(live_objects(), 1);
}

TEST_F(emulated_graphs, catch_a_missing_wait_between_branches) {
  const auto is_right = [](bool waits_for_branch) {
    const device_ints number(std::vector{0});
    const owned_stream origin, branch;
    const captured graph(origin, [&] {
      launch_on(origin, 1, 1, append_digit, number.get(), 1);
      make_follow(branch, origin);
      launch_on(branch, 1, 1, append_digit, number.get(), 2);
      if (waits_for_branch) make_follow(origin, branch);
      launch_on(origin, 1, 1, append_digit, number.get(), 3);
      make_follow(origin, branch);
    });
    EXPECT_EQ(graph.launch(nullptr), cudaSuccess);
    return number.read() == std::vector{123};
  };
  EXPECT_EQ(failing_schedules([&] { return is_right(true); }), 0);
  EXPECT_GT(failing_schedules([&] { return is_right(false); }), 0);
}

TEST_F(emulated_graphs, catch_a_branch_that_is_never_joined) {
  const device_ints number(1);
  const owned_stream origin, branch;
  const captured graph(origin, [&] {
    make_follow(branch, origin);
    launch_on(branch, 1, 1, append_digit, number.get(), 1);
  });
  EXPECT_EQ(graph.status, cudaErrorStreamCaptureUnjoined);
}

TEST_F(emulated_graphs, catch_memory_that_was_freed_even_if_its_address_is_in_use_again) {
  auto number = std::make_unique<device_ints>(1);
  const owned_stream stream;
  const captured graph(stream, [&] { launch_on(stream, 1, 1, append_digit, number->get(), 1); });
  number.reset();
  const device_ints successor(1);
  EXPECT_DEATH(graph.launch(stream), "has been freed");
}

TEST_F(emulated_graphs, some_calls_spoil_a_capture_even_in_the_relaxed_mode) {
  const device_ints cell(1);
  const owned_stream stream;
  const owned_event outside, inside;
  const captured empty(stream, [] {});
  int pageable = 0;
  void* memory = nullptr;
  cudaEventRecord(outside, stream);
  const auto copy = [&](int* to, const int* from) {
    return cudaMemcpyAsync(to, from, sizeof(int), cudaMemcpyDefault, stream);
  };
  const std::map<std::string, std::function<cudaError_t()>> calls{
      {"stream wait", [&] { return cudaStreamSynchronize(stream); }},
      {"stream query", [&] { return cudaStreamQuery(stream); }},
      {"device wait", [&] { return cudaDeviceSynchronize(); }},
      {"event wait", [&] { return cudaEventSynchronize(inside); }},
      {"event query", [&] { return cudaEventQuery(inside); }},
      {"uncaptured event", [&] { return cudaStreamWaitEvent(stream, outside); }},
      {"pageable upload", [&] { return copy(cell.get(), &pageable); }},
      {"pageable download", [&] { return copy(&pageable, cell.get()); }},
      {"allocation", [&] { return cudaMallocAsync(&memory, 1, stream); }},
      {"free", [&] { return cudaFreeAsync(cell.get(), stream); }},
      {"graph launch", [&] { return empty.launch(stream); }}};

  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  for (const auto& call : calls) {
    SCOPED_TRACE(call.first);
    const captured graph(stream, [&] {
      cudaEventRecord(inside, stream);
      EXPECT_NE(call.second(), cudaSuccess);
      cudaStreamCaptureStatus status{};
      cudaStreamIsCapturing(stream, &status);
      EXPECT_EQ(status, cudaStreamCaptureStatusInvalidated);
      EXPECT_EQ(cudaMemsetAsync(cell.get(), 0, 1, stream), cudaErrorStreamCaptureInvalidated);
    });
    EXPECT_EQ(graph.status, cudaErrorStreamCaptureInvalidated);
  }
  cudaThreadExchangeStreamCaptureMode(&mode);
}

TEST_F(emulated_graphs, a_captured_event_is_of_no_use_until_it_is_recorded_again) {
  const owned_stream stream;
  const owned_event point;
  const captured graph(stream, [&] { cudaEventRecord(point, stream); });
  EXPECT_EQ(cudaEventSynchronize(point), cudaErrorCapturedEvent);
  EXPECT_EQ(cudaStreamWaitEvent(stream, point), cudaErrorCapturedEvent);
  cudaEventRecord(point, stream);
  EXPECT_EQ(cudaEventSynchronize(point), cudaSuccess);
}

TEST_F(emulated_graphs, the_default_stream_cannot_be_captured) {
  EXPECT_EQ(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal),
            cudaErrorStreamCaptureUnsupported);
}

}  // namespace
}  // namespace cuda_emulator::test
