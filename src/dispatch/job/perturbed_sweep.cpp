#include "dispatch/job/perturbed_sweep.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/cancellation.hpp"

namespace densefold::detail {

perturbed_sweep::perturbed_sweep(host_kernels& kernels, const plan& work,
                                 const event_reader& events, std::uint64_t first_rank)
    : kernels_(kernels),
      plan_(work),
      events_(events),
      first_rank_(first_rank),
      to_open_(work.grid[0]),
      to_close_(to_open_) {}

void perturbed_sweep::make_until(std::uint64_t count) {
  while (num_closed_ < count) close_next();
  kernels_.complete(count);
}

void perturbed_sweep::close_next() {
  while (true) {
    const std::int64_t edge = next_edge();
    for (event_reader part = next_block(); part.count > 0; part = next_block()) {
      const key_bounds keys = keys_of(part);
      if (keys.least >= edge) break;
      add_events(part, keys);
    }
    add_noise_before(edge);
    if (!opens_next()) break;
    kernels_.open(to_open_);
    if (++num_opened_ < plan_.num_slices) to_open_ = added_by(plan_.grid, num_opened_, plan_.kind);
  }
  kernels_.close({to_close_.begin, to_close_.end});
  if (++num_closed_ < plan_.num_slices) to_close_ = added_by(plan_.grid, num_closed_, plan_.kind);
}

bool perturbed_sweep::opens_next() const {
  return num_opened_ == num_closed_ ||
         (num_opened_ < plan_.num_slices && to_open_.begin < to_close_.end);
}

std::int64_t perturbed_sweep::next_edge() const {
  return opens_next() ? to_open_.begin : to_close_.end;
}

event_reader perturbed_sweep::next_block() const {
  return events_.subrange(0, std::min<std::uint64_t>(perturbed_block::room, events_.count));
}

perturbed_sweep::key_bounds perturbed_sweep::keys_of(const event_reader& part) const {
  if (!plan_.whole.is_by_time) {
    const auto first = static_cast<std::int64_t>(first_rank_ - plan_.rank_of_key_0);
    return {first, first + static_cast<std::int64_t>(part.count) - 1};
  }
  const time_scaler& scaler = plan_.changes.scaler();
  const std::int64_t reach_us = plan_.changes.rule().reach_us();
  const interval covered = plan_.whole.covered;
  return {std::max(scaler(part.t[0]) - reach_us, covered.begin),
          std::min(scaler(part.t[part.count - 1]) + reach_us, covered.end - 1)};
}

void perturbed_sweep::add_events(const event_reader& part, key_bounds keys) {
  throw_if_cancelled();
  const perturber& changes = plan_.changes;
  const std::size_t size = part.count;
  const interval stored{part.t[0], part.t[size - 1] + 1};
  block_.first_index = first_rank_;
  block_.indices = plan_.indices.empty() ? nullptr : &plan_.indices[first_rank_];
  events_ = events_.subrange(size, events_.count);
  first_rank_ += size;
  if (changes.drops_all_of(stored)) return;

  // Most blocks lie between two edges. To count their events, the times need not even be found.
  const bool is_between_edges = keys.greatest < next_edge();
  const bool only_counts = plan_.kind == accumulator::count || plan_.kind == accumulator::net;
  const bool needs_keys = !only_counts || !is_between_edges;
  const bool moves_times = (needs_keys && plan_.whole.is_by_time) || changes.drops_any_of(stored);
  kernels_.perturb(changes, part, moves_times, block_);
  if (moves_times) move_times(size, keys.least);
  if (!needs_keys) {
    std::fill_n(block_.t, size, keys.least);
  } else if (!plan_.whole.is_by_time) {
    std::iota(block_.t, block_.t + size, keys.least);
  }
  if (!is_between_edges) return push_both_sides(size, keys.least);
  push_block(size);
  kernels_.sweep_to(next_edge());
}

/// The queue sorts a block that an edge passes through. So each side of the next edge is pushed by
/// itself, with the other's events dropped, and only a block that several edges cross is sorted.
void perturbed_sweep::push_both_sides(std::size_t size, std::int64_t least_key) {
  const std::int64_t edge = next_edge();
  std::int64_t keys[perturbed_block::room];
  std::uint16_t columns[perturbed_block::room];
  std::copy_n(block_.t, size, keys);
  std::copy_n(block_.x, size, columns);
  for (const bool is_after : {false, true}) {
    for (std::size_t i = 0; i < size; ++i) {
      const bool belongs = (keys[i] >= edge) == is_after;
      block_.t[i] = belongs ? keys[i] : is_after ? edge : least_key;
      block_.x[i] = belongs ? columns[i] : perturbed_block::dropped;
    }
    push_block(size);
  }
}

void perturbed_sweep::move_times(std::size_t size, std::int64_t key_if_dropped) {
  // With copies, the compiler need not load them again after each store.
  const perturber changes = plan_.changes;
  const perturbed_slice whole = plan_.whole;
  for (std::size_t i = 0; i < size; ++i) {
    std::int64_t t = block_.t[i];
    const bool is_kept = changes.move_time(block_.time_step[i], whole, t);
    block_.t[i] = is_kept ? t : key_if_dropped;
    block_.x[i] |= is_kept ? 0 : perturbed_block::dropped;
  }
}

void perturbed_sweep::add_noise_before(std::int64_t key) {
  std::span<const plain_event>& noise = plan_.noise;
  while (!noise.empty() && noise.front().t < key) {
    const std::size_t size = std::min(perturbed_block::room, noise.size());
    for (std::size_t i = 0; i < size; ++i) {
      block_.t[i] = noise[i].t;
      block_.x[i] = static_cast<std::uint16_t>(noise[i].x);
      block_.y[i] = static_cast<std::uint16_t>(noise[i].y);
      block_.p[i] = static_cast<std::int8_t>(noise[i].p);
    }
    noise = noise.subspan(size);
    push_block(size);
  }
}

void perturbed_sweep::push_block(std::size_t size) {
  const event_reader block{column_reader(block_.t), column_reader(block_.x),
                           column_reader(block_.y), column_reader(block_.p), size};
  std::array<buffer, 4> parts;
  kernels_.attach(columns_of(block, memory_kind::host, parts));
  while (kernels_.take_chunk()) continue;
}

}  // namespace densefold::detail
