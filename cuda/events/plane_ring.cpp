#include "cuda/events/plane_ring.hpp"

#include <algorithm>

#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {
namespace {

/// With the default chunk, 512 MiB of planes: 36 two-channel outputs at 1280x720.
constexpr std::uint64_t cells_per_chunk_event = 4;

}  // namespace

void plane_ring::begin(const accumulate_operation& op, std::span<const slice> slices,
                       const buffer& output) {
  op_ = op;
  slices_ = slices;
  output_ = output;
  finished_ = 0;
  slots_ = slots_wanted();

  const bool carries = op.accumulator == accumulator::latest && has_waiting_outputs();
  const std::uint64_t ring_cells = slots_ * op.cells();
  const std::uint64_t all_cells = ring_cells + (carries ? op.cells() : 0);
  auto* const resident_slices = slice_scratch_.reserve<slice>(slices.size(), device_);
  resident_slices_ = resident_slices;
  planes_ = plane_scratch_.reserve<std::uint64_t>(all_cells, device_);
  carried_ = carries ? planes_ + ring_cells : nullptr;
  staged_output_ = is_resident(output.memory) ? nullptr
                                              : output_scratch_.reserve<std::byte>(
                                                    ring_cells * size_of(op.output_type), device_);

  device_.upload(resident_slices, slices.data(), slices.size_bytes());
  device_.work().zero(planes_, all_cells * sizeof *planes_);
}

std::int64_t plane_ring::opening_key(std::uint64_t output) const {
  const bool takes_from_previous = op_.accumulator == accumulator::weighted && output > 0;
  return slices_[takes_from_previous ? output - 1 : output].begin;
}

std::uint64_t plane_ring::slots_wanted() const {
  const std::uint64_t affordable = device_.chunk_events() * cells_per_chunk_event / op_.cells();
  std::uint64_t slots = std::max<std::uint64_t>(affordable, 1);
  // Whatever it costs, an output must close before the next owner of its plane opens.
  for (std::uint64_t k = 0; k + slots < slices_.size(); ++k) {
    while (k + slots < slices_.size() && opening_key(k + slots) < slices_[k].end) ++slots;
  }
  return std::min<std::uint64_t>(slots, slices_.size());
}

std::uint64_t plane_ring::live_end() const {
  return std::min<std::uint64_t>(finished_ + slots_, slices_.size());
}

scatter_pass plane_ring::pass_from(std::uint64_t first_output) const {
  scatter_pass pass;
  pass.op = op_;
  pass.slices = resident_slices_;
  pass.num_slices = slices_.size();
  if (slices_.empty()) return pass;
  pass.first_output = std::max(first_output, finished_);
  pass.end_output = live_end();
  pass.keys = {opening_key(pass.first_output), slices_[pass.end_output - 1].end};
  pass.planes = planes_;
  pass.slots = slots_;
  pass.first_slot = pass.first_output % slots_;
  return pass;
}

bool plane_ring::make_room_for(std::int64_t key) {
  if (!has_waiting_outputs() || opening_key(live_end()) > key) return false;
  const auto live = slices_.subspan(finished_, slots_);
  const auto first_open = std::ranges::upper_bound(live, key, {}, &slice::end);
  finish_until(finished_ + (first_open - live.begin()));
  return true;
}

void plane_ring::finish_until(std::uint64_t end) {
  const std::uint64_t output_bytes = std::uint64_t{op_.cells()} * size_of(op_.output_type);
  while (finished_ < end) {
    const std::uint64_t slot = finished_ % slots_;
    const std::uint64_t count = std::min(end - finished_, slots_ - slot);
    std::uint64_t* const cells = planes_ + slot * op_.cells();
    std::byte* const target = output_.data + finished_ * output_bytes;

    finish_planes(device_, op_, {cells, resident_slices_ + finished_, count, carried_},
                  staged_output_ != nullptr ? staged_output_ : target);
    if (staged_output_ != nullptr) device_.download(target, staged_output_, count * output_bytes);
    if (has_waiting_outputs()) device_.work().zero(cells, count * op_.cells() * sizeof *cells);
    finished_ += count;
  }
}

}  // namespace densefold::detail::cuda
