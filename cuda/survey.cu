// The survey: finds the time span or the largest coordinates of the events.

#include <algorithm>
#include <cub/block/block_reduce.cuh>

#include "base/errors.hpp"
#include "cuda/accumulate/tile.cuh"
#include "cuda/engines.hpp"
#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {
namespace {

/// Called by the whole block. Only thread 0 gets the result.
__device__ __forceinline__ std::int64_t largest_in(const tile& events, const field_reader& field) {
  using block_reduce = cub::BlockReduce<std::int64_t, block_threads>;
  __shared__ block_reduce::TempStorage storage;
  striped_values values;
  events.load(field, values);
  std::int64_t most = INT64_MIN;
#pragma unroll
  for (const std::int64_t value : values) most = portable::max(most, value);
  most = block_reduce(storage).Reduce(most, maximum{});
  __syncthreads();
  return most;
}

/// Raises the state's `max_t`, which a fault may leave too low. Sets its `first_us`.
__global__ void __launch_bounds__(block_threads)
    find_latest_kernel(const __grid_constant__ event_chunk chunk, event_rules rules,
                       stream_state* state) {
  const tile events(chunk);
  const field_reader& times = chunk.events.t;
  if (chunk.starts_clock && blockIdx.x == 0 && threadIdx.x == 0) state->first_us = times[0];
  // When time jumps are errors, no event is more than `max_backstep_us` later than an event that
  // follows it. So only the tiles near the end can hold the maximum.
  const std::int64_t own_end_us = times[events.first() + events.size() - 1];
  const std::int64_t end_us = times[chunk.events.count - 1];
  if (rules.time_jump == events::on_time_jump::error && end_us > own_end_us &&
      is_further_ahead(end_us, own_end_us, rules.max_backstep_us)) {
    return;
  }
  const std::int64_t latest_us = largest_in(events, times);
  if (threadIdx.x == 0) atomicMax(as_atomic(&state->max_t), unsigned_time(latest_us));
}

/// Raises the state's `max_x` and `max_y`.
__global__ void __launch_bounds__(block_threads)
    find_extent_kernel(const __grid_constant__ event_chunk chunk, stream_state* state) {
  const tile events(chunk);
  const std::int64_t x = largest_in(events, chunk.events.x);
  const std::int64_t y = largest_in(events, chunk.events.y);
  if (threadIdx.x != 0) return;
  if (x > 0) atomicMax(as_atomic(&state->max_x), x);
  if (y > 0) atomicMax(as_atomic(&state->max_y), y);
}

}  // namespace

void survey_engine::begin(const survey_operation& op, buffers arguments) {
  op_ = op;
  place_ = place::undecided;
  on_host_.begin(op, arguments);
}

survey_engine::place survey_engine::place_for(const input& in) const {
  if (std::ranges::none_of(in.parts, [](const buffer& part) { return is_resident(part.memory); })) {
    return place::host;
  }
  // Managed events that cannot stay on the device would cross the bus twice.
  std::uint64_t managed_bytes = 0;
  for (const buffer& part : in.parts) {
    if (part.memory != memory_kind::managed) return place::device;
    managed_bytes += part.size_bytes;
  }
  const bool can_stay = managed_bytes <= device_.scratch().budget_bytes() / 2;
  return device_.is_in_managed_mode() && !can_stay ? place::host : place::device;
}

void survey_engine::push(const input& in) {
  if (count_items(in) == 0) return;
  if (place_ == place::undecided) {
    place_ = place_for(in);
    if (place_ == place::device) {
      device_.scratch().fit(workspace::lifetime::per_operation, {"a survey of events"},
                            [&](arrangement& memory, std::uint64_t) { feed_.arrange(memory); });
      feed_.begin(false);
    }
  }
  if (place_ == place::host) {
    if (std::ranges::count(in.parts, memory_kind::device, &buffer::memory) > 0) {
      fail<argument_error>("cuda: a survey cannot move to the device midway");
    }
    // The backend has waited already if any of the input is pageable.
    if (!has_pageable_part(in)) device_.wait_for_work();
    return on_host_.push(in);
  }
  feed_.attach(in);
  while (const std::optional<event_chunk> chunk = feed_.next()) {
    if (op_.wants_extent) {
      launch(device_, find_extent_kernel, chunk->tiles(), *chunk, feed_.state());
    } else if (may_restart()) {
      find_tile_starts(device_, *chunk, op_.rules, feed_.state(), feed_.tile_starts());
    } else {
      launch(device_, find_latest_kernel, chunk->tiles(), *chunk, op_.rules, feed_.state());
    }
    feed_.run_ahead();
  }
}

void survey_engine::finish(outcome& result) {
  if (place_ != place::device) return on_host_.finish(result);
  const stream_state& state = feed_.read_state();
  const std::int64_t latest_us = may_restart() ? state.clock.latest_us : signed_time(state.max_t);
  result.survey = {state.first_us, latest_us, static_cast<std::int64_t>(state.max_x),
                   static_cast<std::int64_t>(state.max_y)};
}

}  // namespace densefold::detail::cuda
