#include "cuda/accumulate/plane_ring.hpp"

#include <algorithm>

namespace densefold::detail::cuda {

void plane_ring::set_outputs(const accumulate_operation& op, std::uint64_t num_outputs,
                             const buffer& output) {
  op_ = op;
  num_outputs_ = num_outputs;
  num_finished_ = 0;
  downloader_.set_outputs(output, op.values() * size_of(op.output_type));
}

void plane_ring::arrange(arrangement& memory, std::uint64_t size) {
  size_ = size;
  // A stream waits for each output, so it never has two in flight.
  downloader_.arrange(memory, is_stream() ? 1 : size, is_stream() ? 1 : num_outputs_);
  carries_ = op_.accumulator == accumulator::recent
                 ? size > 0
                 : carries_over(op_.accumulator) && num_outputs_ > downloader_.batch();
  num_cells_ = (size + (carries_ ? 1 : 0)) * op_.values();
  planes_ = memory.take<std::uint64_t>(num_cells_);
  resident_table_ = memory.take<std::int32_t>(table_.size());
}

void plane_ring::start() {
  downloader_.start();
  device_.upload(resident_table_, table_.data(), table_.size_bytes());
  device_.work().zero(planes_, num_cells_ * sizeof *planes_);
}

scatter_pass plane_ring::pass_over(std::uint64_t first, std::uint64_t end) const {
  return {.op = op_,
          .table = resident_table_,
          .first_output = first,
          .end_output = end,
          .planes = planes_,
          .slots = size_,
          .first_slot = size_ == 0 ? 0 : first % size_};
}

void plane_ring::finish_until(std::uint64_t end, const slice_list& slices, stream_state* state) {
  while (num_finished_ < end) {
    const std::uint64_t first = num_finished_;
    const std::uint64_t slot = first % size_;
    const std::uint64_t count = std::min({end - first, size_ - slot, downloader_.batch()});
    std::uint64_t* const cells = planes_ + slot * op_.values();
    std::uint64_t* const carried = carries_ ? planes_ + size_ * op_.values() : nullptr;

    void* const output = downloader_.open(is_stream() ? first % op_.slots : first, count);
    finish_planes(device_, op_, {cells, slices, first, count, carried}, state, output);
    downloader_.send();
    if (first + size_ < num_outputs_) {
      device_.work().zero(cells, count * op_.values() * sizeof *cells);
    }
    num_finished_ += count;
  }
}

}  // namespace densefold::detail::cuda
