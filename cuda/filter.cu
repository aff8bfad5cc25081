// Event filters, as a stream compaction: flag the events to keep, have CUB select their indices,
// and write those events. Each thread takes one event. This is done a chunk at a time, so that the
// scratch stays small and 32 bits are enough for an index.

#include <algorithm>

#include "cuda/algorithms.hpp"
#include "cuda/engines.hpp"
#include "cuda/epochs.cuh"
#include "cuda/runtime/staging.hpp"
#include "cuda/runtime/trace.hpp"
#include "densefold/error.hpp"

namespace densefold::detail::cuda {
namespace {

struct filter_totals {
  std::uint64_t kept;
  std::uint64_t outside_sensor;
};

struct chunk_counts {
  std::uint64_t kept_before;  ///< By the earlier chunks.
  std::uint32_t kept;
};

struct filter_job {
  filter_operation op;
  pixel_mover mover;
  event_reader events;
  event_writer out;
  epoch_table epochs;               ///< Only for a noise filter.
  filter_totals* totals = nullptr;  ///< Start as 0.

  /// The present chunk. Events are taken in the order of the output, so backwards if it is
  /// reversed.
  /// @{
  std::uint64_t chunk_start = 0;  ///< The number of events in the earlier chunks.
  std::uint64_t chunk_size = 0;
  bool* is_kept = nullptr;
  std::uint32_t* kept_offsets = nullptr;
  chunk_counts* counts = nullptr;
  /// @}

  /// The index among `events` of the event that is `offset` into the chunk.
  __device__ std::uint64_t index_at(std::uint64_t offset) const {
    const std::uint64_t taken = chunk_start + offset;
    return op.reverses ? events.count - 1 - taken : op.first + taken;
  }
};

__device__ auto index_pixels(const filter_job& job) {
  return index_by(job.epochs, job.events.t, [&job](std::uint64_t i) {
    return pixel_mover{job.op.sensor}.index_of(job.events.x[i], job.events.y[i]);
  });
}

__device__ plain_event event_at(const event_reader& events, std::uint64_t i) {
  return {events.t[i], events.x[i], events.y[i], events.p[i]};
}

__global__ void __launch_bounds__(block_threads)
    index_pixels_kernel(const __grid_constant__ filter_job job) {
  if (thread_index() >= job.events.count) return;
  const auto i = static_cast<std::int32_t>(thread_index());
  const auto index = index_pixels(job);
  const std::uint32_t pixel = index.place_of(i);
  if (pixel != no_cell) atomicMax(&index.enter(i, pixel).last, i);
}

/// Every earlier event in the same epoch is within `reach_us`. In the epoch before, only the last
/// event needs checking, since it is the most recent.
__device__ bool passes_noise_filter(const filter_job& job, std::uint64_t i,
                                    const plain_event& own) {
  const auto index = index_pixels(job);
  const std::int64_t epoch = index.epoch_of(i);
  const auto is_in_reach = [&](std::int32_t j) {
    return j >= 0 && static_cast<std::uint64_t>(j) < i && own.t - job.events.t[j] < job.op.reach_us;
  };
  return job.op.passes_noise_filter(own.t, own.x, own.y, [&](std::int64_t x, std::int64_t y) {
    const auto pixel = static_cast<std::uint32_t>(y * job.op.sensor.width + x);
    return is_in_reach(index.find({epoch, pixel}).first) ||
           is_in_reach(index.find({epoch - 1, pixel}).last);
  });
}

__device__ bool keeps(const filter_job& job, std::uint64_t i) {
  const plain_event own = event_at(job.events, i);
  if (!is_inside(job.op.sensor, own.x, own.y)) {
    atomicAdd(as_atomic(&job.totals->outside_sensor), 1);
    return false;
  }
  plain_event changed = own;
  return job.op.apply(job.mover, changed) &&
         (job.op.noise_filter == noise_filter::none || passes_noise_filter(job, i, own));
}

__global__ void __launch_bounds__(block_threads)
    flag_kept_kernel(const __grid_constant__ filter_job job) {
  const std::uint64_t offset = thread_index();
  if (offset == 0) job.counts->kept_before = job.totals->kept;
  if (offset < job.chunk_size) job.is_kept[offset] = keeps(job, job.index_at(offset));
}

__global__ void __launch_bounds__(block_threads)
    write_kept_kernel(const __grid_constant__ filter_job job) {
  const std::uint64_t rank = thread_index();
  const std::uint64_t kept_before = job.counts->kept_before;
  const std::uint32_t kept = job.counts->kept;
  if (rank == 0) job.totals->kept = kept_before + kept;
  if (rank >= kept) return;
  plain_event event = event_at(job.events, job.index_at(job.kept_offsets[rank]));
  job.op.apply(job.mover, event);
  job.out.set(kept_before + rank, event);
}

void filter_events(gpu& device, filter_job job, std::byte* select_scratch) {
  if (job.op.noise_filter != noise_filter::none) {
    launch(device, index_pixels_kernel, divide_up(job.events.count, block_threads), job);
  }
  const std::uint64_t size = job.events.count - job.op.first;
  for (; job.chunk_start < size; job.chunk_start += job.chunk_size) {
    job.chunk_size = std::min(size - job.chunk_start, device.chunk_events());
    const std::uint64_t blocks = divide_up(job.chunk_size, block_threads);
    launch(device, flag_kept_kernel, blocks, job);
    select_flagged(device, job.is_kept, job.chunk_size, job.kept_offsets, &job.counts->kept,
                   select_scratch);
    launch(device, write_kept_kernel, blocks, job);
  }
}

}  // namespace

void filter_engine::run(const filter_operation& op, buffers arguments, const input& in,
                        outcome& result) {
  const trace_range range("filter");
  const std::uint64_t size = in.events.count - op.first;
  result = {};
  if (size == 0) return;
  const bool filters_noise = op.noise_filter != noise_filter::none;
  const std::uint64_t largest_chunk = std::min(size, device_.chunk_events());
  const std::uint64_t select_bytes = select_scratch_bytes(largest_chunk);
  std::byte* select_scratch = nullptr;
  filter_job job;
  const staged_call call(
      device_, "all the events that are filtered at once", arguments, in,
      [&](arrangement& memory) {
        if (filters_noise) job.epochs = arrange_epochs(memory, in, op.reach_us);
        job.is_kept = memory.take<bool>(largest_chunk);
        job.kept_offsets = memory.take<std::uint32_t>(largest_chunk);
        select_scratch = memory.take<std::byte>(select_bytes);
        job.counts = memory.take<chunk_counts>(1);
        job.totals = memory.take<filter_totals>(1);
      },
      has_gaps_in_output(op));
  job.op = op;
  job.mover = mover_of(op, call.arguments);
  job.events = reader_of(call.in);
  if (op.repairs_times) {
    repaired_.begin(op.sensor, op.rules);
    repaired_.append(job.events);
    if (repaired_.seen().fault) throw argument_error("filter: the events changed during the call");
    job.events = repaired_.events();
  }
  job.out = event_writer::of(op.output, call.arguments.subspan(filter_operation::first_part));
  if (filters_noise) empty_epochs(device_, job.epochs);
  device_.work().zero(job.totals, sizeof *job.totals);
  filter_events(device_, job, select_scratch);

  filter_totals totals{};
  device_.download(&totals, job.totals, sizeof totals);
  device_.wait_for_work();
  result.num_kept = totals.kept;
  result.outside_sensor = totals.outside_sensor;
  for (std::size_t i = filter_operation::first_part; i < arguments.size(); ++i) {
    const std::uint64_t stride = op.output.stride_of(i - filter_operation::first_part);
    call.download(i, std::min(totals.kept * stride, arguments[i].size_bytes));
  }
  device_.wait_for_work();
}

}  // namespace densefold::detail::cuda
