#include "cuda/accumulate/engine.hpp"

#include <algorithm>

namespace densefold::detail::cuda {
namespace {

/// With the default chunk, 512 MiB of planes: 36 two-channel outputs at 1280x720.
constexpr std::uint64_t cells_per_chunk_event = 4;

}  // namespace

void slice_accumulator::begin(const accumulate_operation& op, std::span<const slice> slices,
                              const buffer& output) {
  op_ = op;
  slices_ = slices;
  knows_of_fault_ = false;
  planes_.set_outputs(op, slices.size(), output);

  const std::uint64_t least = least_planes();
  const std::uint64_t most = std::clamp<std::uint64_t>(
      device_.chunk_events() * cells_per_chunk_event / op.values(), least, slices.size());
  slice* resident = nullptr;
  device_.scratch().fit(workspace::lifetime::per_operation,
                        {"the list of windows, and the planes that one event adds to", least, most},
                        [&](arrangement& memory, std::uint64_t num_planes) {
                          feed_.arrange(memory);
                          planes_.arrange(memory, num_planes);
                          resident = memory.take<slice>(slices.size());
                        });
  device_.upload(resident, slices.data(), slices.size_bytes());
  resident_slices_ = {resident, slices.size()};
  planes_.start();
  feed_.begin(false);
}

std::int64_t slice_accumulator::opening_key(std::uint64_t output) const {
  const bool takes_from_previous = op_.accumulator == accumulator::weighted && output > 0;
  return slices_[takes_from_previous ? output - 1 : output].begin;
}

// There must be enough planes that each output closes before the next one to use its plane opens.
std::uint64_t slice_accumulator::least_planes() const {
  std::uint64_t planes = 1;
  for (std::uint64_t k = 0; k + planes < slices_.size(); ++k) {
    while (k + planes < slices_.size() && opening_key(k + planes) < slices_[k].end) ++planes;
  }
  return std::min<std::uint64_t>(planes, slices_.size());
}

std::uint64_t slice_accumulator::live_end() const {
  return std::min<std::uint64_t>(planes_.num_finished() + planes_.size(), slices_.size());
}

scatter_pass slice_accumulator::pass_from(std::uint64_t first_output) const {
  scatter_pass pass = planes_.pass_over(std::max(first_output, planes_.num_finished()), live_end());
  pass.slices = resident_slices_;
  if (!slices_.empty()) {
    pass.keys = {opening_key(pass.first_output), slices_[pass.end_output - 1].end};
  }
  return pass;
}

bool slice_accumulator::make_room_for(std::int64_t key) {
  if (!has_waiting_outputs() || opening_key(live_end()) > key) return false;
  const auto live = slices_.subspan(planes_.num_finished(), planes_.size());
  const auto first_open = std::ranges::upper_bound(live, key, {}, &slice::end);
  planes_.finish_until(planes_.num_finished() + (first_open - live.begin()), resident_slices_,
                       feed_.state());
  return true;
}

void slice_accumulator::push(const input& in) {
  if (knows_of_fault_) return;
  feed_.attach(in);
  while (const std::optional<event_chunk> chunk = feed_.next()) {
    add_chunk(*chunk);
    if (knows_of_fault_) return feed_.stop();
  }
}

void slice_accumulator::add_chunk(const event_chunk& chunk) {
  feed_.inspect(chunk, pass_from(0));
  if (!has_waiting_outputs()) return;

  auto last_key = static_cast<std::int64_t>(chunk.first_index + chunk.events.count - 1);
  if (op_.axis == slice_axis::time) {
    const stream_state& seen = feed_.read_state();
    knows_of_fault_ = seen.fault.kind != fault_kind::none;
    if (knows_of_fault_) return;
    last_key = seen.clock.latest_us;
  }
  for (std::uint64_t reached = live_end(); make_room_for(last_key); reached = live_end()) {
    scatter_events(device_, chunk, pass_from(reached), feed_.tile_starts(), feed_.state());
  }
}

void slice_accumulator::finish(outcome& result) {
  if (!knows_of_fault_) planes_.finish_until(slices_.size(), resident_slices_, feed_.state());
  planes_.flush();
  const stream_state& state = feed_.read_state();
  result.fault = state.fault;
  result.tally = tally_of(state);
  result.words = state.words;
}

}  // namespace densefold::detail::cuda
