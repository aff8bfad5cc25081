#include "graphs.hpp"

#include <algorithm>
#include <utility>

namespace cuda_emulator {

stream_capture::stream_capture(const CUstream_st& origin, std::size_t capture_number)
    : number(capture_number) {
  add_branch(origin);
}

bool stream_capture::is_awaited_by(const CUstream_st& stream) const {
  return std::ranges::any_of(members_,
                             [&](const member& each) { return stream.waits_for(*each.stream); });
}

void stream_capture::record(const CUstream_st& stream, graph_node node) {
  const std::size_t branch = branch_of(stream);
  node.nodes_before = members_[branch].nodes_before;
  graph.branches[branch].nodes.push_back(std::move(node));
  ++members_[branch].nodes_before[branch];
}

captured_point stream_capture::end_of(const CUstream_st& stream) const {
  return {number, members_[branch_of(stream)].nodes_before};
}

void stream_capture::follow(const CUstream_st& stream, const captured_point& point) {
  if (!includes(stream)) add_branch(stream);
  std::vector<std::size_t>& own = members_[branch_of(stream)].nodes_before;
  for (std::size_t branch = 0; branch < point.nodes_before.size(); ++branch) {
    own[branch] = std::max(own[branch], point.nodes_before[branch]);
  }
}

bool stream_capture::is_joined() const {
  return std::ranges::equal(
      members_.front().nodes_before, graph.branches,
      [](std::size_t awaited, const graph_branch& all) { return awaited == all.nodes.size(); });
}

void stream_capture::add_branch(const CUstream_st& stream) {
  graph.branches.push_back({stream.device});
  members_.push_back({&stream, {}});
  for (member& each : members_) each.nodes_before.resize(members_.size());
}

std::size_t stream_capture::branch_of(const CUstream_st& stream) const {
  return std::ranges::find(members_, &stream, &member::stream) - members_.begin();
}

}  // namespace cuda_emulator
