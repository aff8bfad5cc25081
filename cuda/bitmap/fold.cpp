#include "cuda/bitmap/fold.hpp"

#include <algorithm>
#include <initializer_list>

#include "cuda/bitmap/kernels.hpp"
#include "cuda/bitmap/staging.hpp"

namespace densefold::detail::cuda {
namespace {

/// Finds room on the device for all that a fold needs, and completes its plan.
segment_summary* arrange_fold(gpu& device, fold_planner& planner, fold_plan& plan,
                              std::initializer_list<word_staging*> staged) {
  segment_summary* summaries = nullptr;
  device.scratch().fit(workspace::term::lasting, {"a fold, whose bitmaps are copied whole"},
                       [&](arrangement& memory, std::uint64_t) {
                         planner.arrange(memory);
                         summaries = memory.take<segment_summary>(plan.num_segments);
                         for (word_staging* each : staged) each->arrange(memory);
                       });
  planner.upload_tables(plan, device);
  return summaries;
}

}  // namespace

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
  return planner_.plan(model, windows, requests, device_.costs());
}

void fold_engine::push(const input& in) {
  const fold_request single{op_.num_chunks, 0};
  const buffer single_hit = to_write(&hit_, sizeof hit_);
  const auto requests = op_.is_batch ? arguments_[fold_operation::requests].as<const fold_request>()
                                     : std::span(&single, 1);
  if (requests.empty()) return;
  const buffers hit_buffer(op_.is_batch ? &arguments_[fold_operation::hits] : &single_hit, 1);
  const bool only_unfolds = op_.steps == fold_steps::unfold;

  fold_plan plan = make_plan(requests);
  word_staging staged_found(device_, only_unfolds ? buffers{} : in.parts);
  word_staging staged_hits(device_, hit_buffer);
  word_staging staged_output(device_, arguments_.subspan(fold_operation::output));
  segment_summary* const summaries =
      arrange_fold(device_, planner_, plan, {&staged_hits, &staged_found, &staged_output});

  std::uint64_t* const output = staged_output.prepare();
  if (only_unfolds) {
    unfold_hits(device_, plan, staged_hits.read(), output);
  } else {
    const std::uint64_t* const found = staged_found.read();
    std::uint64_t* const hits = staged_hits.prepare();
    summarise_segments(device_, plan, found, summaries);
    resolve_hits(device_, plan, summaries, hits);
    if (op_.steps == fold_steps::both) {
      unfold_hits(device_, plan, hits, output);
    } else {
      device_.work().zero(output, divide_up(op_.num_chunks, word_bits) * sizeof *output);
      mark_servable(device_, plan, found, summaries, output);
    }
    staged_hits.deliver();
  }
  staged_output.deliver();
}

void fold_engine::finish(outcome& result) {
  device_.wait_for_work();
  if (!op_.is_batch) result.hit = hit_;
}

void prompt_engine::push(const input& in) {
  const auto requests = arguments_[prompt_operation::requests].as<const prompt_request>();
  if (requests.empty()) return;
  const auto stage = [&](prompt_operation::argument which) {
    return word_staging(device_, arguments_.subspan(which, 1));
  };
  fold_plan plan = planner_.plan(op_, requests, device_.costs());
  word_staging staged_found(device_, in.parts);
  word_staging staged_rules = stage(prompt_operation::rules);
  word_staging staged_requests = stage(prompt_operation::requests);
  word_staging staged_hits = stage(prompt_operation::hits);
  word_staging staged_servable = stage(prompt_operation::servable);
  segment_summary* const summaries = arrange_fold(
      device_, planner_, plan,
      {&staged_hits, &staged_found, &staged_rules, &staged_requests, &staged_servable});

  const found_prompts found{op_, reinterpret_cast<const group_rule*>(staged_rules.read()),
                            reinterpret_cast<const prompt_request*>(staged_requests.read()),
                            staged_found.read()};
  summarise_segments(device_, plan, found, summaries);
  resolve_hits(device_, plan, summaries, staged_hits.prepare());
  if (const std::uint64_t size_bytes = arguments_[prompt_operation::servable].size_bytes) {
    std::uint64_t* const servable = staged_servable.prepare();
    device_.work().zero(servable, size_bytes);
    mark_servable(device_, plan, found, summaries, servable);
    staged_servable.deliver();
  }
  staged_hits.deliver();
}

void highest_bit_engine::push(const input& in) {
  length_ = 0;
  if (num_bits_ == 0) return;
  word_staging bitmap(device_, in.parts);
  std::uint64_t* length = nullptr;
  device_.scratch().fit(workspace::term::lasting, {"a bitmap, which is copied whole"},
                        [&](arrangement& memory, std::uint64_t) {
                          length = memory.take<std::uint64_t>(1);
                          bitmap.arrange(memory);
                        });
  device_.work().zero(length, sizeof length_);
  find_highest_bit(device_, bitmap.read(), num_bits_, length);
  device_.download(&length_, length, sizeof length_);
}

void highest_bit_engine::finish(outcome& result) {
  device_.wait_for_work();
  result.hit = length_;
}

}  // namespace densefold::detail::cuda
