// Voxel grids of events with fractional coordinates. Each thread spreads one event.

#include "cuda/accumulate/kernels.hpp"
#include "cuda/engines.hpp"
#include "cuda/runtime/kernel.cuh"
#include "cuda/runtime/staging.hpp"

namespace densefold::detail::cuda {
namespace {

__global__ void __launch_bounds__(block_threads)
    splat_kernel(const __grid_constant__ splatter splat, std::uint64_t* sums) {
  const std::uint64_t i = thread_index();
  if (i >= splat.events.count) return;
  const splatter::point at = splat.point_of(i);
  const std::int64_t t = splat.events.t[i];
  const std::int64_t p = splat.events.p[i];
  const std::int64_t first = splat.op.bin_of(t);
  for (std::int64_t bin = first; bin < portable::min(first + 2, splat.op.bins); ++bin) {
    std::uint64_t* const plane = sums + bin * splat.op.pixels();
    splat.spread(at, splat.weight_of(t, p, bin), [plane](std::int32_t pixel, std::int64_t share) {
      if (share != 0) atomicAdd(as_atomic(plane + pixel), share);
    });
  }
}

/// `sums` must start as 0.
void splat_events(gpu& device, const splatter& splat, std::uint64_t* sums) {
  if (splat.events.count == 0) return;
  launch(device, splat_kernel, divide_up(splat.events.count, block_threads), splat, sums);
}

}  // namespace

void splat_engine::run(const splat_operation& op, buffers arguments, const input& in, outcome&) {
  const std::uint64_t size = op.bins * op.pixels();
  std::uint64_t* sums = nullptr;
  const staged_call call(device_, "all the events of a rectified grid, and its sums", arguments, in,
                         [&](arrangement& memory) { sums = memory.take<std::uint64_t>(size); });
  splatter splat = splatter_of(op, call.arguments);
  splat.events = reader_of(call.in);
  device_.work().zero(sums, size * sizeof *sums);
  splat_events(device_, splat, sums);
  finish_sums(device_, sums, size, splat_unit, op.output_type,
              call.arguments[splat_operation::output].data);
  call.finish();
}

}  // namespace densefold::detail::cuda
