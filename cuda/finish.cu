// Each thread takes one place in a plane.

#include "cuda/finish.hpp"

#include <algorithm>

#include "cuda/accumulate/output.cuh"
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
      if (is_positive(counts, (plane * op.bits + m) * op.plane_size + i)) {
        total += rule.bit_value(m);
      }
    }
    store_real(op.output_type, output, plane * op.plane_size + i, total / rule.all_bits());
  }
}

}  // namespace

void pack_engine::run(const pack_operation& op, buffers arguments, const input& in, outcome&) {
  const trace_range range("pack frames");
  const std::uint64_t count_bytes = size_of(op.input_type);
  staged_bytes counts(device_, in.parts, count_bytes);
  staged_bytes output(device_, arguments, size_of(op.output_type));

  // A piece is some whole planes of the output, or a part of one.
  std::byte* gathered = nullptr;
  const std::uint64_t piece_values = device_.scratch().fit(
      workspace::lifetime::per_operation,
      {"a piece of a tensor", std::min<std::uint64_t>(output.size(), block_threads), output.size()},
      [&](arrangement& memory, std::uint64_t values) {
        if (values < op.plane_size) {
          gathered = counts.take_room(memory, values * op.bits);
        } else {
          counts.arrange(memory, values * op.bits);
        }
        output.arrange(memory, values);
      });
  if (piece_values < output.size()) {
    device_.pages().pass_through(in.parts);
    device_.plan_outputs(arguments);
  }
  pack_operation piece = op;
  for (std::uint64_t first = 0; first < output.size(); first += piece.planes * piece.plane_size) {
    const std::uint64_t plane = first / op.plane_size;
    const std::uint64_t place = first % op.plane_size;
    const std::uint64_t first_count = plane * op.bits * op.plane_size + place;
    piece.planes = std::clamp<std::uint64_t>(piece_values / op.plane_size, 1, op.planes - plane);
    piece.plane_size = std::min(piece_values, op.plane_size - place);
    const std::uint64_t values = piece.planes * piece.plane_size;
    const bool is_gathered = piece_values < op.plane_size;
    for (std::uint64_t m = 0; is_gathered && m < op.bits; ++m) {
      counts.load(first_count + m * op.plane_size, values, gathered + m * values * count_bytes);
    }
    const field_reader reader{is_gathered ? gathered : counts.read(first_count, values * op.bits),
                              size_of(op.input_type), op.input_type};
    launch(device_, pack_bits_kernel, divide_up(piece.plane_size, block_threads), piece, reader,
           static_cast<void*>(output.prepare(first, values)));
    output.store();
    device_.end_piece();
  }
}

}  // namespace densefold::detail::cuda
