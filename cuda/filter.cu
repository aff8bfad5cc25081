// Event filters, as a stream compaction: flag the events to keep, scan the flags, and write the
// events. Each thread takes one event.

#include <cub/block/block_scan.cuh>

#include "cuda/engines.hpp"
#include "cuda/epochs.cuh"
#include "cuda/runtime/staging.hpp"

namespace densefold::detail::cuda {
namespace {

struct filter_totals {
  std::uint64_t kept;
  std::uint64_t outside_sensor;
};

struct filter_job {
  filter_operation op;
  pixel_mover mover;
  event_reader events;
  event_writer out;
  epoch_table epochs;              ///< Only for a noise filter.
  std::int16_t* places = nullptr;  ///< Each event's rank among those that its block keeps, or -1.
  std::uint64_t* block_starts = nullptr;
  filter_totals* totals = nullptr;  ///< Start as 0.
};

template <class Count>
using count_scan = cub::BlockScan<Count, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;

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

/// Writes each block's count of kept events to `block_starts`, for `sum_kept_kernel` to scan.
__global__ void __launch_bounds__(block_threads)
    flag_kept_kernel(const __grid_constant__ filter_job job) {
  __shared__ count_scan<int>::TempStorage storage;
  const std::uint64_t i = job.op.first + thread_index();
  const int kept = i < job.events.count && keeps(job, i) ? 1 : 0;
  int before = 0;
  count_scan<int>(storage).ExclusiveScan(kept, before, 0, sum{});
  if (i < job.events.count) job.places[thread_index()] = kept != 0 ? before : -1;
  if (threadIdx.x == block_threads - 1) job.block_starts[blockIdx.x] = before + kept;
}

/// An exclusive scan of the counts, by one block. Each thread takes a segment of them.
__global__ void __launch_bounds__(block_threads)
    sum_kept_kernel(std::uint64_t* starts, std::uint64_t size, filter_totals* totals) {
  __shared__ count_scan<std::uint64_t>::TempStorage storage;
  const std::uint64_t begin = size * threadIdx.x / block_threads;
  const std::uint64_t end = size * (threadIdx.x + 1) / block_threads;
  std::uint64_t own = 0;
  for (std::uint64_t i = begin; i < end; ++i) own += starts[i];
  std::uint64_t before = 0;
  count_scan<std::uint64_t>(storage).ExclusiveScan(own, before, std::uint64_t{0}, sum{});
  for (std::uint64_t i = begin; i < end; ++i) {
    const std::uint64_t count = starts[i];
    starts[i] = before;
    before += count;
  }
  if (threadIdx.x == block_threads - 1) totals->kept = before;
}

__global__ void __launch_bounds__(block_threads)
    write_kept_kernel(const __grid_constant__ filter_job job) {
  const std::uint64_t i = job.op.first + thread_index();
  if (i >= job.events.count || job.places[thread_index()] < 0) return;
  const std::uint64_t place = job.block_starts[blockIdx.x] + job.places[thread_index()];
  plain_event event = event_at(job.events, i);
  job.op.apply(job.mover, event);
  job.out.set(job.op.reverses ? job.totals->kept - 1 - place : place, event);
}

void filter_events(gpu& device, const filter_job& job) {
  if (job.op.noise_filter != noise_filter::none) {
    launch(device, index_pixels_kernel, divide_up(job.events.count, block_threads), job);
  }
  const std::uint64_t blocks = divide_up(job.events.count - job.op.first, block_threads);
  launch(device, flag_kept_kernel, blocks, job);
  launch(device, sum_kept_kernel, 1, job.block_starts, blocks, job.totals);
  launch(device, write_kept_kernel, blocks, job);
}

}  // namespace

void filter_engine::run(const filter_operation& op, buffers arguments, const input& in,
                        outcome& result) {
  const std::uint64_t size = in.events.count - op.first;
  if (size == 0) return;
  const bool filters_noise = op.noise_filter != noise_filter::none;
  filter_job job;
  const staged_call call(
      device_, "all the events that are filtered at once", arguments, in,
      [&](arrangement& memory) {
        if (filters_noise) job.epochs = arrange_epochs(memory, in, op.reach_us);
        job.places = memory.take<std::int16_t>(size);
        job.block_starts = memory.take<std::uint64_t>(divide_up(size, block_threads));
        job.totals = memory.take<filter_totals>(1);
      },
      has_gaps_in_output(op));
  job.op = op;
  job.mover = mover_of(op, call.arguments);
  job.events = reader_of(call.in);
  job.out = event_writer::of(op.output, call.arguments.subspan(filter_operation::first_part));
  if (filters_noise) empty_epochs(device_, job.epochs);
  device_.work().zero(job.totals, sizeof *job.totals);
  filter_events(device_, job);

  filter_totals totals{};
  device_.download(&totals, job.totals, sizeof totals);
  device_.wait_for_work();
  result.num_kept = totals.kept;
  result.tally.outside_sensor = totals.outside_sensor;
  for (std::size_t i = filter_operation::first_part; i < arguments.size(); ++i) {
    const std::uint64_t stride = op.output.stride_of(i - filter_operation::first_part);
    call.download(i, std::min(totals.kept * stride, arguments[i].size_bytes));
  }
  device_.wait_for_work();
}

}  // namespace densefold::detail::cuda
