#include "cuda/fold/engine.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "base/cancellation.hpp"
#include "cuda/fold/kernels.hpp"
#include "cuda/runtime/sizes.hpp"
#include "cuda/runtime/staging.hpp"
#include "cuda/runtime/trace.hpp"
#include "densefold/error.hpp"

namespace densefold::detail::cuda {
namespace {

using staged_words = staged_array<std::uint64_t>;

// A fold and a prompt have their arguments in the same places.
static_assert(+fold_operation::requests == +prompt_operation::requests &&
              +fold_operation::hits == +prompt_operation::hits &&
              +fold_operation::output == +prompt_operation::servable);

/// Finds room on the device for all that a fold needs, and completes its plan. Returns the room for
/// its summaries, or null if there is none and it `can_be_cut`.
segment_summary* arrange_fold(gpu& device, fold_planner& planner, fold_plan& plan,
                              std::initializer_list<staged_words*> staged, bool can_be_cut) {
  segment_summary* summaries = nullptr;
  const auto arrange = [&](arrangement& memory, std::uint64_t) {
    planner.arrange(memory);
    summaries = memory.take<segment_summary>(plan.num_segments);
    for (staged_words* each : staged) each->arrange(memory);
  };
  arrangement needs;
  arrange(needs, 1);
  if (can_be_cut && !device.scratch().could_hold(needs)) return nullptr;
  try {
    device.scratch().fit(workspace::lifetime::per_operation,
                         {.purpose = "a fold", .may_spill = !can_be_cut}, arrange);
  } catch (const limit_error&) {
    if (!can_be_cut) throw;
    return nullptr;  // The card is full.
  }
  planner.upload_tables(plan, device);
  return summaries;
}

/// Tells the pager that the bitmaps will be taken a part at a time.
void pass_through(gpu& device, buffers arguments, buffers found) {
  device.pages().pass_through(found);
  device.plan_outputs(arguments.subspan(fold_operation::output));
}

std::uint64_t output_offset_of(const fold_request& request) { return request.offset_bytes; }
std::uint64_t output_offset_of(const prompt_request& request) {
  return request.servable_word * sizeof(std::uint64_t);
}

void count_from(fold_request& request, const fold_request& first) {
  request.offset_bytes -= first.offset_bytes;
}
void count_from(prompt_request& request, const prompt_request& first) {
  request.offset_bytes -= first.offset_bytes;
  request.servable_word -= first.servable_word;
}

/// Calls `run(arguments, found)` for each half of a batch.
template <class Request, class Run>
void run_in_halves(buffers arguments, const buffer& found, const Run& run) {
  const std::span all = arguments[fold_operation::requests].as<const Request>();
  const std::size_t middle = all.size() / 2;
  std::vector<Request> later(all.begin() + middle, all.end());
  for (Request& each : later) count_from(each, all[middle]);

  for (const bool is_later : {false, true}) {
    const auto half_of = [&](const buffer& whole, std::uint64_t cut) {
      cut = std::min(cut, whole.size_bytes);
      return is_later ? whole.subrange(cut, whole.size_bytes - cut) : whole.subrange(0, cut);
    };
    const std::span<const Request> own = is_later ? later : all.first(middle);
    const std::array halves{
        arguments[0], to_read(own.data(), own.size_bytes()),
        half_of(arguments[fold_operation::hits], middle * sizeof(std::uint64_t)),
        half_of(arguments[fold_operation::output], output_offset_of(all[middle]))};
    const buffer own_found = half_of(found, all[middle].offset_bytes);
    throw_if_cancelled();
    run(halves, {&own_found, 1});
  }
}

}  // namespace

struct fold_engine::staged_fold {
  staged_words found;
  staged_words hits;
  staged_words output;
  segment_summary* summaries = nullptr;
};

void fold_engine::run(const fold_operation& op, buffers arguments, const input& in,
                      outcome& result) {
  const trace_range range("fold");
  hit_ = op.steps == fold_steps::unfold ? op.hit : 0;
  fold_requests(op, arguments, op.steps == fold_steps::unfold ? buffers{} : in.parts);
  if (!op.is_batch) result.hit = hit_;
}

fold_plan fold_engine::make_plan(fold_operation model, buffers arguments,
                                 std::span<const fold_request> requests) {
  // If no request has a chunk, the bitmap is empty and so sets no limit on the size of the model,
  // or of the tables made from it. Plan for the smallest model instead.
  if (std::ranges::all_of(requests, [](const auto& each) { return each.num_chunks == 0; })) {
    model.num_groups = model.num_ranks = 1;
  }
  const auto windows = arguments[fold_operation::windows].as<const std::int64_t>();
  return planner_.plan(model, windows, requests, device_.costs());
}

void fold_engine::fold_requests(const fold_operation& op, buffers arguments, buffers found) {
  const fold_request single{op.num_chunks, 0};
  const buffer single_hit = to_write(&hit_, sizeof hit_);
  const auto requests = op.is_batch ? arguments[fold_operation::requests].as<const fold_request>()
                                    : std::span(&single, 1);
  if (requests.empty()) return;
  staged_fold staged{{device_, found},
                     {device_, {op.is_batch ? &arguments[fold_operation::hits] : &single_hit, 1}},
                     {device_, arguments.subspan(fold_operation::output)}};
  fold_plan plan = make_plan(op, arguments, requests);
  staged.summaries =
      arrange_fold(device_, planner_, plan, {&staged.hits, &staged.found, &staged.output},
                   plan.num_segments > 1);
  if (staged.summaries != nullptr) return fold_at_once(op, plan, staged);

  pass_through(device_, arguments, found);
  if (requests.size() > 1) {
    return run_in_halves<fold_request>(arguments, found[0], [&](buffers own, buffers own_found) {
      fold_requests(op, own, own_found);
    });
  }
  fold_operation only = op;
  only.num_chunks = requests[0].num_chunks;
  fold_in_stretches(only, arguments, staged);
}

void fold_engine::fold_at_once(const fold_operation& op, const fold_plan& plan,
                               staged_fold& staged) {
  std::uint64_t* const output = staged.output.prepare();
  if (op.steps == fold_steps::unfold) {
    unfold_hits(device_, plan, staged.hits.read(), output);
  } else {
    const std::uint64_t* const found = staged.found.read();
    std::uint64_t* const hits = staged.hits.prepare();
    summarise_segments(device_, plan, found, staged.summaries);
    resolve_hits(device_, plan, staged.summaries, hits);
    if (op.steps == fold_steps::both) {
      unfold_hits(device_, plan, hits, output);
    } else {
      device_.work().zero(output, divide_up(op.num_chunks, word_bits) * sizeof *output);
      mark_servable(device_, plan, found, staged.summaries, output);
    }
    staged.hits.store();
  }
  staged.output.store();
  device_.end_piece();
}

// A stretch is some whole segments of the request. Its part of each line is copied by whole words.
// So that each part then starts at the right bit of its first word, the parts are as far apart as
// the lines, less some whole words.
void fold_engine::fold_in_stretches(const fold_operation& op, buffers arguments,
                                    staged_fold& staged) {
  const fold_request request{op.num_chunks, 0};
  const fold_plan whole = make_plan(op, arguments, {&request, 1});
  const std::uint64_t line_bits = whole.line_bits(op.num_chunks);
  const auto stretch_line_bits = [&](std::uint64_t chunks) {
    return chunks * whole.field_bits + word_bits + line_bits % word_bits;
  };
  std::uint64_t* found = nullptr;
  std::uint64_t* ruled_out_through = nullptr;
  std::uint64_t room_words = 0;
  const std::uint64_t segments_each = device_.scratch().fit(
      workspace::lifetime::per_operation, {"a fold", 1, whole.num_segments, true},
      [&](arrangement& memory, std::uint64_t segments) {
        const std::uint64_t chunks = segments * whole.segment_chunks;
        room_words = divide_up(whole.lines * stretch_line_bits(chunks), word_bits);
        planner_.arrange(memory);
        staged.summaries = memory.take<segment_summary>(segments);
        ruled_out_through = memory.take<std::uint64_t>(1);
        found = staged.found.take_room(memory, op.steps == fold_steps::unfold ? 0 : room_words);
        staged.hits.arrange(memory);
        staged.output.arrange(memory,
                              op.steps == fold_steps::fold ? chunks / word_bits : room_words);
      });
  if (op.steps == fold_steps::unfold) {
    return unfold_in_stretches(whole, staged, staged.hits.read(), room_words);
  }

  const std::uint64_t chunks_each = segments_each * whole.segment_chunks;
  std::uint64_t* const hit = staged.hits.prepare();
  device_.work().zero(ruled_out_through, sizeof *ruled_out_through);
  device_.work().zero(found, room_words * sizeof *found);
  for (std::uint64_t first = 0; first < op.num_chunks; first += chunks_each) {
    throw_if_cancelled();
    const fold_request stretch{std::min(chunks_each, op.num_chunks - first), 0};
    fold_plan plan = make_plan(op, arguments, {&stretch, 1});
    plan.stretch_line_bits = stretch_line_bits(chunks_each);
    planner_.upload_tables(plan, device_);
    for (std::uint64_t line = 0; line < plan.lines; ++line) {
      const std::uint64_t bit = line * line_bits + first * plan.field_bits;
      staged.found.load(
          bit / word_bits,
          divide_up(bit % word_bits + stretch.num_chunks * plan.field_bits, word_bits),
          found + line * plan.stretch_line_bits / word_bits);
    }
    summarise_segments<const std::uint64_t*>(device_, plan, found, staged.summaries);
    resolve_hits(device_, plan, staged.summaries, hit, {first, ruled_out_through});
    if (op.steps == fold_steps::fold) {
      const std::uint64_t words = divide_up(stretch.num_chunks, word_bits);
      std::uint64_t* const servable = staged.output.prepare(first / word_bits, words);
      device_.work().zero(servable, words * sizeof *servable);
      mark_servable<const std::uint64_t*>(device_, plan, found, staged.summaries, servable);
      staged.output.store();
    }
    if (first + chunks_each >= op.num_chunks) staged.hits.store();
    device_.end_piece();
  }
  if (op.steps == fold_steps::both) {
    unfold_in_stretches(make_plan(op, arguments, {&request, 1}), staged, hit, room_words);
  }
}

/// Each word depends only on its place, so here a stretch is simply `words_each` of them.
void fold_engine::unfold_in_stretches(fold_plan plan, staged_fold& staged, const std::uint64_t* hit,
                                      std::uint64_t words_each) {
  constexpr std::uint64_t warp_words = 512;
  planner_.upload_tables(plan, device_);
  plan.num_segments = divide_up(words_each, warp_words);
  for (std::uint64_t first = 0; first < staged.output.size(); first += words_each) {
    unfold_hits(device_, plan, hit, staged.output.prepare(first, words_each), first,
                first + words_each);
    staged.output.store();
    device_.end_piece();
  }
}

void prompt_engine::run(const prompt_operation& op, buffers arguments, const input& in, outcome&) {
  const trace_range range("prompt");
  find_hits(op, arguments, in.parts);
}

void prompt_engine::find_hits(const prompt_operation& op, buffers arguments, buffers bits) {
  const auto requests = arguments[prompt_operation::requests].as<const prompt_request>();
  if (requests.empty()) return;
  const auto stage = [&](prompt_operation::argument which) {
    return staged_words(device_, arguments.subspan(which, 1));
  };
  fold_plan plan = planner_.plan(op, requests, device_.costs());
  staged_words staged_found(device_, bits);
  staged_words staged_rules = stage(prompt_operation::rules);
  staged_words staged_requests = stage(prompt_operation::requests);
  staged_words staged_hits = stage(prompt_operation::hits);
  staged_words staged_servable = stage(prompt_operation::servable);
  segment_summary* const summaries =
      arrange_fold(device_, planner_, plan,
                   {&staged_hits, &staged_found, &staged_rules, &staged_requests, &staged_servable},
                   requests.size() > 1);
  if (summaries == nullptr) {
    pass_through(device_, arguments, bits);
    return run_in_halves<prompt_request>(
        arguments, bits[0], [&](buffers own, buffers own_bits) { find_hits(op, own, own_bits); });
  }

  const found_prompts found{op, reinterpret_cast<const group_rule*>(staged_rules.read()),
                            reinterpret_cast<const prompt_request*>(staged_requests.read()),
                            staged_found.read()};
  summarise_segments(device_, plan, found, summaries);
  resolve_hits(device_, plan, summaries, staged_hits.prepare());
  if (const std::uint64_t size_bytes = arguments[prompt_operation::servable].size_bytes) {
    std::uint64_t* const servable = staged_servable.prepare();
    device_.work().zero(servable, size_bytes);
    mark_servable(device_, plan, found, summaries, servable);
    staged_servable.store();
  }
  staged_hits.store();
  device_.end_piece();
}

// It takes as many words at a time as fit, from the last back to the first that is not 0.
void highest_bit_engine::run(const highest_bit_operation& op, buffers, const input& in,
                             outcome& result) {
  const trace_range range("highest bit");
  result.hit = 0;
  if (op.num_bits == 0) return;
  staged_words bitmap(device_, in.parts);
  const std::uint64_t num_words = divide_up(op.num_bits, word_bits);
  std::uint64_t* length = nullptr;
  const std::uint64_t words_each = device_.scratch().fit(
      workspace::lifetime::per_operation,
      {"a part of a bitmap", std::min<std::uint64_t>(num_words, block_threads), num_words},
      [&](arrangement& memory, std::uint64_t words) {
        length = memory.take<std::uint64_t>(1);
        bitmap.arrange(memory, words);
      });
  if (words_each < num_words) device_.pages().pass_through(in.parts);
  device_.work().zero(length, sizeof length_);
  for (std::uint64_t end = num_words; end > 0 && result.hit == 0;) {
    const std::uint64_t first = less_or_zero(end, words_each);
    find_highest_bit(device_, bitmap.read(first, end - first),
                     std::min(op.num_bits, end * word_bits) - first * word_bits, length);
    device_.download(&length_, length, sizeof length_);
    device_.end_piece();
    if (length_ != 0) result.hit = first * word_bits + length_;
    end = first;
  }
}

}  // namespace densefold::detail::cuda
