// Each thread takes one event.

#include "cuda/filter/kernels.hpp"

#include <algorithm>

#include "cuda/algorithms.hpp"
#include "cuda/filter/epochs.cuh"

namespace densefold::detail::cuda {
namespace {

epoch_table epochs_of(const filter_pass& pass) {
  return {reinterpret_cast<epoch_slot*>(pass.epoch_slots), epoch_table::size_for(pass.events.count),
          std::max<std::int64_t>(pass.op.reach_us, 1)};
}

__device__ std::uint32_t pixel_of(const filter_pass& pass, std::uint64_t i) {
  return pixel_mover{pass.op.sensor}.index_of(pass.events.x[i], pass.events.y[i]);
}

__device__ auto index_pixels(const filter_pass& pass, const epoch_table& epochs) {
  return index_by(epochs, pass.events.t, [&pass](std::uint64_t i) { return pixel_of(pass, i); });
}

__device__ plain_event event_at(const event_reader& events, std::uint64_t i) {
  return {events.t[i], events.x[i], events.y[i], events.p[i]};
}

__global__ void __launch_bounds__(block_threads)
    index_pixels_kernel(const __grid_constant__ filter_pass pass,
                        const __grid_constant__ epoch_table epochs) {
  if (thread_index() >= pass.events.count) return;
  const auto i = static_cast<std::int32_t>(thread_index());
  const std::uint32_t pixel = pixel_of(pass, i);
  if (pixel != no_cell) atomicMax(&index_pixels(pass, epochs).enter(i, pixel).last, i);
}

/// Every earlier event in the same epoch is within `reach_us`. In the epoch before, only the last
/// event needs checking, since it is the most recent.
__device__ bool passes_noise_filter(const filter_pass& pass, const epoch_table& epochs,
                                    std::uint64_t i, const plain_event& own) {
  const auto index = index_pixels(pass, epochs);
  const std::int64_t epoch = index.epoch_of(i);
  const auto is_in_reach = [&](std::int32_t j) {
    return j >= 0 && static_cast<std::uint64_t>(j) < i &&
           own.t - pass.events.t[j] < pass.op.reach_us;
  };
  return pass.op.passes_noise_filter(own.t, own.x, own.y, [&](std::int64_t x, std::int64_t y) {
    const auto pixel = static_cast<std::uint32_t>(y * pass.op.sensor.width + x);
    return (pass.latest != nullptr &&
            pass.latest[pass.op.history_place(x, y)] > pass.op.stale_cell(own.t)) ||
           is_in_reach(index.find({epoch, pixel}).first) ||
           is_in_reach(index.find({epoch - 1, pixel}).last);
  });
}

__device__ bool keeps(const filter_pass& pass, const epoch_table& epochs, std::uint64_t i) {
  const plain_event own = event_at(pass.events, i);
  if (!is_inside(pass.op.sensor, own.x, own.y)) {
    atomicAdd(as_atomic(&pass.counts->outside_sensor), 1);
    return false;
  }
  plain_event changed = own;
  return pass.op.apply(pass.mover, changed) &&
         (pass.op.noise_filter == noise_filter::none || passes_noise_filter(pass, epochs, i, own));
}

__global__ void __launch_bounds__(block_threads)
    flag_kept_kernel(const __grid_constant__ filter_pass pass,
                     const __grid_constant__ epoch_table epochs) {
  const std::uint64_t i = thread_index();
  if (i < pass.events.count) pass.is_kept[i] = keeps(pass, epochs, i);
}

__global__ void __launch_bounds__(block_threads)
    write_kept_kernel(const __grid_constant__ filter_pass pass, std::uint64_t count,
                      const __grid_constant__ event_writer out, bool backwards) {
  const std::uint64_t rank = thread_index();
  if (rank >= count) return;
  plain_event event = event_at(pass.events, pass.kept_indices[rank]);
  pass.op.apply(pass.mover, event);
  out.set(backwards ? count - 1 - rank : rank, event);
}

__global__ void __launch_bounds__(block_threads)
    note_latest_kernel(const __grid_constant__ filter_pass pass) {
  const std::uint64_t i = thread_index();
  if (i >= pass.events.count) return;
  const plain_event own = event_at(pass.events, i);
  if (!is_inside(pass.op.sensor, own.x, own.y)) return;
  atomicMax(as_atomic(pass.latest + pass.op.history_place(own.x, own.y)), latest_cell(own.t));
}

__global__ void __launch_bounds__(block_threads)
    reverse_events_kernel(const __grid_constant__ event_writer events, std::uint64_t count) {
  const std::uint64_t i = thread_index();
  if (i < count / 2) events.swap(i, count - 1 - i);
}

}  // namespace

void filter_pass::arrange(arrangement& memory, std::uint64_t most_events) {
  if (op.noise_filter != noise_filter::none) {
    epoch_slots = memory.take<std::byte>(epoch_table::size_for(most_events) * sizeof(epoch_slot));
  }
  is_kept = memory.take<bool>(most_events);
  kept_indices = memory.take<std::uint32_t>(most_events);
  select_scratch = memory.take<std::byte>(select_scratch_bytes(most_events));
  counts = memory.take<filter_counts>(1);
}

void select_kept(gpu& device, const filter_pass& pass) {
  const std::uint64_t blocks = divide_up(pass.events.count, block_threads);
  const epoch_table epochs = epochs_of(pass);
  if (pass.op.noise_filter != noise_filter::none) {
    device.work().fill(epochs.slots, epochs.size * sizeof *epochs.slots, UINT8_MAX);
    launch(device, index_pixels_kernel, blocks, pass, epochs);
  }
  launch(device, flag_kept_kernel, blocks, pass, epochs);
  select_flagged(device, pass.is_kept, pass.events.count, pass.kept_indices, &pass.counts->kept,
                 pass.select_scratch);
}

void write_kept(gpu& device, const filter_pass& pass, std::uint64_t count, const event_writer& out,
                bool backwards) {
  launch(device, write_kept_kernel, divide_up(count, block_threads), pass, count, out, backwards);
}

void note_latest(gpu& device, const filter_pass& pass) {
  launch(device, note_latest_kernel, divide_up(pass.events.count, block_threads), pass);
}

void reverse_events(gpu& device, const event_writer& events, std::uint64_t count) {
  launch(device, reverse_events_kernel, divide_up(count / 2, block_threads), events, count);
}

}  // namespace densefold::detail::cuda
