// The runtime's functions for captures and graphs.
#include <cuda_runtime_api.h>

#include <memory>
#include <utility>
#include <vector>

#include "cuda_emulator/hooks.hpp"
#include "machine.hpp"

using namespace cuda_emulator;

namespace {

void require_memory_of(const machine& gpu, const CUgraph_st& graph) {
  for (const auto& [serial, start] : graph.allocations) {
    const allocation* memory = gpu.memory.find(start);
    if (memory == nullptr || memory->serial != serial) {
      fail("a graph is launched whose memory has been freed");
    }
  }
}

void add_wait(CUstream_st& stream, milestone point) {
  stream.pending.push_back({nullptr, std::move(point), true});
}

/// Runs each branch on a stream of its own, so that the schedules show a missing wait between them.
void replay(machine& gpu, const CUgraph_st& graph, CUstream_st& launcher) {
  // A node takes one step to wait for each branch, and one for its work. Before the nodes comes the
  // wait for `launcher`.
  const auto steps_for = [&](std::size_t nodes) { return 1 + nodes * (graph.branches.size() + 1); };
  std::vector<CUstream_st*> streams;
  for (const graph_branch& branch : graph.branches) {
    streams.push_back(gpu.streams.create(branch.device, stream_kind::non_blocking));
    add_wait(*streams.back(), launcher.end());
  }
  for (std::size_t own = 0; own < streams.size(); ++own) {
    for (const graph_node& node : graph.branches[own].nodes) {
      for (std::size_t other = 0; other < streams.size(); ++other) {
        const std::size_t nodes = other < node.nodes_before.size() ? node.nodes_before[other] : 0;
        add_wait(*streams[own], {streams[other]->shared_from_this(), steps_for(nodes)});
      }
      if (node.is_kernel) {
        gpu.enqueue_kernel(*streams[own], node.work);
      } else {
        gpu.enqueue(*streams[own], node.work);
      }
    }
  }
  for (CUstream_st* stream : streams) {
    add_wait(launcher, stream->end());
    gpu.streams.destroy(*stream);
  }
}

}  // namespace

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return runtime_call([&](machine& gpu) {
    if (gpu.capture || mode != cudaStreamCaptureModeGlobal) fail("that capture is not modelled");
    const CUstream_st& origin = gpu.resolve(stream);
    if (origin.kind == stream_kind::legacy) return cudaErrorStreamCaptureUnsupported;
    gpu.capture = std::make_unique<stream_capture>(origin, gpu.captures_begun++);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return runtime_call([&](machine& gpu) {
    const CUstream_st& origin = gpu.resolve(stream);
    if (!gpu.is_capturing(origin)) return cudaErrorIllegalState;
    if (!gpu.capture->began_on(origin)) gpu.spoil_capture(cudaErrorStreamCaptureUnmatched);
    stream_capture ended = std::move(*gpu.capture);
    gpu.capture.reset();
    *graph = nullptr;
    if (ended.is_spoiled) return cudaErrorStreamCaptureInvalidated;
    if (!ended.is_joined()) return cudaErrorStreamCaptureUnjoined;
    *graph = new CUgraph_st(std::move(ended.graph));
    ++gpu.live_handles;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return runtime_call([&](machine& gpu) {
    const CUstream_st& queue = gpu.resolve(stream);
    if (gpu.depends_on_capture(queue)) return cudaErrorStreamCaptureImplicit;
    *status = cudaStreamCaptureStatusNone;
    if (gpu.is_capturing(queue)) {
      *status = gpu.capture->is_spoiled ? cudaStreamCaptureStatusInvalidated
                                        : cudaStreamCaptureStatusActive;
    }
    return cudaSuccess;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return releasing_call([&](machine&) { std::swap(*mode, this_host_thread().capture_mode); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return releasing_call([&](machine& gpu) {
    if (graph == nullptr) throw refusal{cudaErrorInvalidValue};
    delete graph;
    --gpu.live_handles;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return runtime_call([&](machine& gpu) {
    if (flags != 0) fail("the flags of a graph are not modelled");
    if (graph == nullptr) return cudaErrorInvalidValue;
    *executable = new CUgraphExec_st{*graph};
    ++gpu.live_handles;
    return cudaSuccess;
  });
}

// Launches that are already queued still run.
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return releasing_call([&](machine& gpu) {
    if (executable == nullptr) throw refusal{cudaErrorInvalidValue};
    delete executable;
    --gpu.live_handles;
  });
}

// A launch follows the stream's earlier work, and the graph's earlier launches on any stream.
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return runtime_call([&](machine& gpu) {
    if (executable == nullptr) return cudaErrorInvalidValue;
    CUstream_st& launcher = gpu.use(stream);
    gpu.require_not_captured(launcher);
    require_memory_of(gpu, executable->graph);
    ++gpu.seen.graph_launches;
    add_wait(launcher, executable->last_launch);
    replay(gpu, executable->graph, launcher);
    executable->last_launch = launcher.end();
    return cudaSuccess;
  });
}
