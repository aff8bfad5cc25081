#include "cuda/bitmap/fold.hpp"

#include <algorithm>

#include "cuda/bitmap/kernels.hpp"

namespace densefold::detail::cuda {

void fold_engine::begin(const fold_operation& op, buffers arguments) {
  op_ = op;
  arguments_ = arguments;
  hit_ = op.steps == fold_steps::unfold ? op.hit : 0;
}

fold_plan fold_engine::make_plan(std::span<const fold_request> requests) {
  fold_operation model = op_;
  // Without a chunk, no bitmap's size bounds the model's, or that of the tables made from it.
  if (std::ranges::all_of(requests, [](const auto& each) { return each.num_chunks == 0; })) {
    model.num_groups = model.num_ranks = 1;
  }
  const auto windows = arguments_[fold_operation::windows].as<const std::int64_t>();
  return planner_.plan(model, windows, requests, device_);
}

void fold_engine::push(const input& in) {
  const fold_request single{op_.num_chunks, 0};
  const buffer single_hit = to_write(&hit_, sizeof hit_);
  const auto requests = op_.is_batch ? arguments_[fold_operation::requests].as<const fold_request>()
                                     : std::span(&single, 1);
  if (requests.empty()) return;
  const buffers hit_buffer(op_.is_batch ? &arguments_[fold_operation::hits] : &single_hit, 1);
  const buffers output_buffers = arguments_.subspan(fold_operation::output);

  const fold_plan plan = make_plan(requests);
  std::uint64_t* const output = output_.prepare(output_buffers);
  if (op_.steps == fold_steps::unfold) {
    unfold_hits(device_, plan, hits_.read(hit_buffer), output);
  } else {
    const std::uint64_t* const found = found_.read(in.parts);
    std::uint64_t* const hits = hits_.prepare(hit_buffer);
    auto* const summaries = summaries_.reserve<segment_summary>(plan.num_segments, device_);
    summarise_segments(device_, plan, found, summaries);
    resolve_hits(device_, plan, summaries, hits);
    if (op_.steps == fold_steps::both) {
      unfold_hits(device_, plan, hits, output);
    } else {
      device_.work().zero(output, divide_up(op_.num_chunks, word_bits) * sizeof *output);
      mark_servable(device_, plan, found, summaries, output);
    }
    hits_.deliver(hit_buffer, hits);
  }
  output_.deliver(output_buffers, output);
}

void fold_engine::finish(outcome& result) {
  device_.work().wait();
  if (!op_.is_batch) result.hit = hit_;
}

void highest_bit_engine::push(const input& in) {
  length_ = 0;
  if (num_bits_ == 0) return;
  auto* const length = resident_length_.reserve<std::uint64_t>(1, device_);
  device_.work().zero(length, sizeof length_);
  find_highest_bit(device_, bitmap_.read(in.parts), num_bits_, length);
  device_.download(&length_, length, sizeof length_);
}

void highest_bit_engine::finish(outcome& result) {
  device_.work().wait();
  result.hit = length_;
}

}  // namespace densefold::detail::cuda
