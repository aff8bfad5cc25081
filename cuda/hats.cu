// HATS. One kernel indexes the events by group and epoch. A second pairs each event with its recent
// neighbours, a thread for each event, and a third turns the sums into output values.

#include "base/types.hpp"
#include "cuda/engines.hpp"
#include "cuda/epochs.cuh"
#include "cuda/runtime/staging.hpp"

namespace densefold::detail::cuda {
namespace {

struct hats_job {
  hats_operation op;
  double unit = 1;  ///< `op.unit()`.
  pixel_mover mover;
  event_reader events;
  epoch_table epochs;
  std::int32_t* links = nullptr;  ///< For each event, the next in its slot's linked list.
  patch_sum* sums = nullptr;      ///< These and the sizes start as 0.
  std::uint32_t* group_sizes = nullptr;
};

__device__ auto index_groups(const hats_job& job) {
  return index_by(job.epochs, job.events.t, [&job](std::uint64_t i) {
    return job.op.event_at(job.mover, job.events, i).group;
  });
}

__device__ void add_atomically(patch_sum& sum, std::int64_t weight) {
  const std::uint64_t carry = patch_sum::carry(atomicAdd(as_atomic(&sum.low), weight), weight);
  if (carry != 0) atomicAdd(as_atomic(&sum.high), carry);
}

/// Links each slot's events into an unordered list, whose head is the slot's `last`.
__global__ void __launch_bounds__(block_threads)
    link_groups_kernel(const __grid_constant__ hats_job job) {
  if (thread_index() >= job.events.count) return;
  const auto i = static_cast<std::int32_t>(thread_index());
  const auto index = index_groups(job);
  const std::uint32_t group = index.place_of(i);
  if (group == no_cell) return;
  atomicAdd(job.group_sizes + group, 1);
  job.links[i] = atomicExch(&index.enter(i, group).last, i);
}

__global__ void __launch_bounds__(block_threads)
    pair_events_kernel(const __grid_constant__ hats_job job) {
  if (thread_index() >= job.events.count) return;
  const auto i = static_cast<std::int32_t>(thread_index());
  const grouped_event own = job.op.event_at(job.mover, job.events, i);
  if (own.group == no_cell) return;
  const auto index = index_groups(job);
  const std::int64_t own_epoch = index.epoch_of(i);
  for (std::int64_t epoch = own_epoch - 1; epoch <= own_epoch; ++epoch) {
    for (std::int32_t j = index.find({epoch, own.group}).last; j >= 0; j = job.links[j]) {
      if (j > i) continue;
      job.op.pair(own, job.op.event_at(job.mover, job.events, j), job.unit,
                  [&](std::uint64_t place, std::int64_t weight) {
                    add_atomically(job.sums[place], weight);
                  });
    }
  }
}

template <class Out>
__global__ void __launch_bounds__(block_threads)
    finish_patches_kernel(const __grid_constant__ hats_job job, Out* output) {
  const std::uint64_t i = thread_index();
  const std::uint64_t group = i / job.op.patch_values();
  if (group < job.op.groups())
    output[i] = finish_patch<Out>(job.sums[i], job.unit, job.group_sizes[group]);
}

void pair_events(gpu& device, const hats_job& job, void* output) {
  if (const std::uint64_t blocks = divide_up(job.events.count, block_threads); blocks > 0) {
    launch(device, link_groups_kernel, blocks, job);
    launch(device, pair_events_kernel, blocks, job);
  }
  const std::uint64_t blocks = divide_up(job.op.groups() * job.op.patch_values(), block_threads);
  visit_float_output(job.op.output_type, [&]<class Out>(Out) {
    launch(device, finish_patches_kernel<Out>, blocks, job, static_cast<Out*>(output));
  });
}

}  // namespace

void hats_engine::run(const hats_operation& op, buffers arguments, const input& in, outcome&) {
  const std::uint64_t size = op.groups() * op.patch_values();
  hats_job job;
  const staged_call call(device_, "all the events of HATS, and an index of them", arguments, in,
                         [&](arrangement& memory) {
                           job.epochs = arrange_epochs(memory, in, op.max_age_us);
                           job.links = memory.take<std::int32_t>(in.events.count);
                           job.sums = memory.take<patch_sum>(size);
                           job.group_sizes = memory.take<std::uint32_t>(op.groups());
                         });
  job.op = op;
  job.unit = op.unit();
  job.mover = mover_of(op, call.arguments);
  job.events = reader_of(call.in);
  empty_epochs(device_, job.epochs);
  device_.work().zero(job.sums, size * sizeof *job.sums);
  device_.work().zero(job.group_sizes, op.groups() * sizeof *job.group_sizes);
  pair_events(device_, job, call.arguments[hats_operation::output].data);
  call.finish();
}

}  // namespace densefold::detail::cuda
