/// Graphs, and the capture of streams' work into one.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <vector>

#include "streams.hpp"

namespace cuda_emulator {

struct graph_node {
  std::function<void()> work;
  bool is_kernel = false;
  /// For each branch, how many of its nodes must have run before this one.
  std::vector<std::size_t> nodes_before = {};
};

/// The work that was captured from one stream.
struct graph_branch {
  int device;
  std::vector<graph_node> nodes = {};
};

}  // namespace cuda_emulator

struct CUgraph_st {
  std::vector<cuda_emulator::graph_branch> branches;
  /// The start of each allocation that the nodes use, by its serial number.
  std::map<std::size_t, const void*> allocations;
};

struct CUgraphExec_st {
  CUgraph_st graph;
  cuda_emulator::milestone last_launch = {};
};

namespace cuda_emulator {

/// The emulator has one capture at a time, in the mode `cudaStreamCaptureModeGlobal`. It begins on
/// one stream, and others join it by waiting for its events. Each stream is a branch of the graph.
class stream_capture {
 public:
  stream_capture(const CUstream_st& origin, std::size_t capture_number);

  bool began_on(const CUstream_st& stream) const { return members_.front().stream == &stream; }
  bool includes(const CUstream_st& stream) const { return branch_of(stream) < members_.size(); }
  /// Whether `stream` waits for any of the capture's streams without being told to.
  bool is_awaited_by(const CUstream_st& stream) const;

  /// The stream must be in the capture.
  /// @{
  void record(const CUstream_st& stream, graph_node node);
  captured_point end_of(const CUstream_st& stream) const;
  /// @}

  /// Makes the stream's later work wait for `point`. The stream joins the capture if need be.
  void follow(const CUstream_st& stream, const captured_point& point);

  /// Whether the first stream has waited for the work of all the others.
  bool is_joined() const;

  std::size_t number;
  CUgraph_st graph;
  bool is_spoiled = false;

 private:
  struct member {
    const CUstream_st* stream;
    std::vector<std::size_t> nodes_before;  ///< For the stream's next node. One for each branch.
  };

  void add_branch(const CUstream_st& stream);
  /// The number of branches, if the stream is not in the capture.
  std::size_t branch_of(const CUstream_st& stream) const;

  std::vector<member> members_;  ///< In the order of the branches.
};

}  // namespace cuda_emulator
