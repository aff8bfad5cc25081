// The search for the hit, which is the same in every layout. A layout is a `Request` type with:
//
//   full_attention_hit()          the hit, if there were no windowed groups
//   leading_chunks(range, limit)  how many of the first `limit` chunks a full-attention
//                                 `group_range` has before its first miss
//   is_surely_servable(length)    a quick test of the windowed groups, which says no if in doubt
//   misses(range, first, count)   a word whose bit i, below `count`, says whether chunk first + i
//                                 lacks any key of the range; `first` is a multiple of 8
//   clear(hit)                    zeroes the output, or as much as `retain` would not overwrite
//   retain(hit)                   sets the bits that a hit above 0 needs
//
// A prompt to an engine's model is searched in the same way, through `prompt_blocks`.

#include "cpu/fold/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fold/kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/fold/fields-inl.hpp"
#include "cpu/fold/prompts-inl.hpp"
#include "cpu/fold/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::fold::HWY_NAMESPACE {
namespace {

/// Bit i, below `count`, says whether the windowed groups' misses among the chunks from `first` on
/// rule out the length first + i + 1. Raises `ruled_out_through` for the lengths after those. A
/// miss at chunk j rules out (j, j + window].
template <class Request>
HWY_INLINE std::uint64_t rule_out(const Request& request, std::uint64_t first, std::uint64_t count,
                                  std::uint64_t& ruled_out_through) {
  std::uint64_t ruled_out = 0;
  for (const group_range& each : request.model.group_ranges) {
    if (each.is_full()) continue;
    const std::uint64_t misses = request.misses(each, first, count) & low_bits(count);
    if (misses == 0) continue;
    ruled_out |= smear(misses, each.window);
    const std::uint64_t last_miss = first + std::bit_width(misses) - 1;
    ruled_out_through = std::max(ruled_out_through, last_miss + each.window);
  }
  return ruled_out;
}

template <class Request>
HWY_INLINE std::uint64_t rule_out(const prompt_blocks<Request>& prompt, std::uint64_t first,
                                  std::uint64_t count, std::uint64_t& ruled_out_through) {
  return prompt.rule_out(first, count, ruled_out_through);
}

/// The largest length up to `end` that no miss of a windowed group among the chunks [begin, end)
/// rules out. If there is a `servable`, the lengths that remain are set in it.
template <class Request>
HWY_NOINLINE std::uint64_t scan_lengths(Request request, std::uint64_t begin, std::uint64_t end,
                                        target servable) {
  std::uint64_t hit = begin;
  std::uint64_t ruled_out_through = begin;
  for (std::uint64_t first = begin; first < end && ruled_out_through < end; first += 64) {
    const std::uint64_t count = std::min<std::uint64_t>(end - first, 64);
    std::uint64_t ruled_out = low_bits(std::max(ruled_out_through, first) - first);
    ruled_out |= rule_out(request, first, count, ruled_out_through);
    const std::uint64_t lengths = ~ruled_out & low_bits(count);
    if (lengths != 0) hit = first + std::bit_width(lengths);
    if (!servable.empty()) store_word(lengths, &servable[first / 8], servable.size() - first / 8);
  }
  return hit;
}

/// The hit of the full-attention groups usually suits the windowed groups too. If not, this
/// searches backwards from it, until it finds a length that is a whole window past where the scan
/// began. The span doubles each time, so the work is linear whatever the misses.
template <class Request>
HWY_INLINE std::uint64_t find_hit(const Request& request) {
  const std::uint64_t window = request.model.longest_window;
  std::uint64_t hit = request.full_attention_hit();
  if (hit == 0 || window == 0 || request.is_surely_servable(hit)) return hit;
  for (std::uint64_t span = window + 16;; span *= 2) {
    const std::uint64_t begin = (hit - std::min(hit, span)) / 8 * 8;
    hit = scan_lengths(request, begin, hit, {});
    if (begin == 0 || hit - begin >= window) return hit;
  }
}

template <class Request>
HWY_INLINE std::uint64_t find_servable(const Request& request, target servable) {
  zero(servable);
  return scan_lengths(request, 0, request.full_attention_hit(), servable);
}

template <class Request>
HWY_INLINE std::uint64_t serve(const Request& request, const fold_operation& op, target output) {
  if (op.steps == fold_steps::fold) return find_servable(request, output);
  const std::uint64_t hit = op.steps == fold_steps::unfold ? op.hit : find_hit(request);
  request.clear(hit);
  if (hit > 0) request.retain(hit);
  return hit;
}

template <class Request>
std::uint64_t serve_bitmap(const fold_model& model, const fold_operation& op, buffers found,
                           buffers outputs) {
  const source in = found.empty() ? source() : found.front().as<const std::byte>();
  const target out = outputs.front().as<std::byte>();
  return serve(Request{model, op.num_chunks, in, out}, op, out);
}

std::uint64_t serve_rows(const fold_model& model, const fold_operation& op, buffers found,
                         buffers outputs) {
  return serve(separate_rows{model, op.num_chunks, {found}, {outputs}}, op,
               outputs.front().as<std::byte>());
}

template <class Request>
void serve_batch(const fold_model& model, const batch_part& part) {
  // One long fill is much quicker than a short one for each request.
  zero(part.retained.subspan(part.requests.front().offset_bytes));
  for (std::size_t i = 0; i < part.requests.size(); ++i) {
    const auto [num_chunks, offset] = part.requests[i];
    part.hits[i] = 0;
    if (num_chunks == 0) continue;
    const Request request{model, num_chunks, part.found.subspan(offset),
                          part.retained.subspan(offset)};
    const std::uint64_t hit = part.hits[i] = find_hit(request);
    if (hit > 0) request.retain(hit);
  }
}

template <class Request>
void serve_prompts(const fold_model& model, const prompts_part& part) {
  for (std::size_t i = 0; i < part.requests.size(); ++i) {
    const prompt_request& each = part.requests[i];
    part.hits[i] = 0;
    if (each.num_chunks == 0) continue;
    const prompt_blocks<Request> prompt{model, each, part.found.subspan(each.offset_bytes)};
    const std::uint64_t hit =
        part.servable.empty()
            ? find_hit(prompt)
            : find_servable(prompt, part.servable.subspan(8 * each.servable_word,
                                                          8 * words_for(each.num_chunks)));
    part.hits[i] = hit * part.chunk_tokens;
  }
}

}  // namespace

kernel_table make_table() {
  return {.one = {serve_bitmap<chunk_major>, serve_bitmap<group_major>, serve_bitmap<packed_rows>},
          .separate_rows = serve_rows,
          .batch = {serve_batch<chunk_major>, serve_batch<group_major>, serve_batch<packed_rows>},
          .prompts = {serve_prompts<chunk_major>, serve_prompts<group_major>,
                      serve_prompts<packed_rows>},
          .bit_width = bit_width};
}

}  // namespace densefold::detail::cpu::fold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace densefold::detail::cpu::fold {

HWY_EXPORT(make_table);

kernel_table best_kernels() { return HWY_DYNAMIC_DISPATCH(make_table)(); }

}  // namespace densefold::detail::cpu::fold
#endif
