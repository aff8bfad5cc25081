// Bina-Rep from counts that the caller has made. Each thread takes one place in a plane.

#include "cuda/accumulate/output.cuh"
#include "cuda/engines.hpp"
#include "cuda/runtime/staging.hpp"
#include "cuda/runtime/trace.hpp"

namespace densefold::detail::cuda {
namespace {

__device__ bool is_positive(const field_reader& counts, std::uint64_t i) {
  return counts.type == dtype::float64
             ? load_unaligned<double>(counts.first + i * counts.stride) > 0
             : counts.real_at(i) > 0;
}

__global__ void __launch_bounds__(block_threads)
    pack_bits_kernel(const __grid_constant__ pack_operation op, field_reader counts, void* output) {
  const std::uint64_t i = thread_index();
  if (i >= op.plane_size) return;
  const finishing rule = op.finish();
  for (std::uint64_t plane = 0; plane < op.planes; ++plane) {
    float total = 0;
    for (std::uint32_t m = 0; m < op.bits; ++m) {
      if (is_positive(counts, (plane * op.bits + m) * op.plane_size + i))
        total += rule.bit_value(m);
    }
    store_real(op.output_type, output, plane * op.plane_size + i, total / rule.all_bits());
  }
}

}  // namespace

void pack_engine::run(const pack_operation& op, buffers arguments, const input& in, outcome&) {
  const trace_range range("pack frames");
  const staged_call call(device_, "a whole tensor", arguments, in, [](arrangement&) {});
  const field_reader counts{call.in.parts[0].data, size_of(op.input_type), op.input_type};
  launch(device_, pack_bits_kernel, divide_up(op.plane_size, block_threads), op, counts,
         static_cast<void*>(call.arguments[pack_operation::output].data));
  call.finish();
}

}  // namespace densefold::detail::cuda
