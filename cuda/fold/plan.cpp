#include "cuda/fold/plan.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

namespace densefold::detail::cuda {
namespace {

/// A warp should read about this many tiles' worth of lines, to pay for finding its segment.
constexpr std::uint64_t tile_lines_per_segment = 4;

/// `pattern`, `count` times, every `stride` bits.
std::uint64_t repeat(std::uint64_t pattern, std::uint64_t stride, std::uint64_t count) {
  for (std::uint64_t copies = 1; copies < count; copies *= 2) pattern |= pattern << copies * stride;
  return pattern;
}

fold_plan geometry_of(const fold_operation& op) {
  const std::uint64_t keys = op.num_groups * op.num_ranks;
  fold_plan plan;
  switch (op.layout) {
    case bitmap::layout::chunk_major: plan.lines = 1; break;
    case bitmap::layout::group_major: plan.lines = op.num_groups; break;
    case bitmap::layout::rows:
      plan.lines = keys;
      plan.line_padding = op.separate_rows ? word_bits - 1 : 7;
  }
  plan.field_bits = keys / plan.lines;
  plan.columns = divide_up(plan.field_bits, word_bits);

  const std::uint64_t width = std::min<std::uint64_t>(plan.field_bits, word_bits);
  plan.piece_chunks = std::bit_floor(word_bits / width);
  const std::uint64_t tiles = tile_lines_per_segment / (plan.lines * plan.columns);
  plan.segment_chunks = std::bit_floor(std::max<std::uint64_t>(tiles, 1)) * pieces_per_lane *
                        warp_lanes * plan.piece_chunks;

  const std::uint64_t period_words = plan.piece_bits() / std::gcd(plan.piece_bits(), word_bits);
  plan.unfold_repeats = period_words <= warp_lanes;
  plan.unfold_lanes = warp_lanes - (plan.unfold_repeats ? warp_lanes % period_words : 0);

  plan.field_tops = repeat(std::uint64_t{1} << (width - 1), width, plan.piece_chunks);
  plan.field_reciprocal = divide_up(1 << 16, width);
  for (unsigned step = 0, packed = 2; width > 1 && packed <= plan.piece_chunks; packed *= 2) {
    plan.pack_masks[step++] = repeat(low_bits(packed), packed * width, plan.piece_chunks / packed);
  }
  return plan;
}

/// Writes the terms of the column that holds keys [begin, end), where key g R + r is rank r of
/// group g. Returns the end of what it wrote.
fold_term* write_terms(const fold_plan& plan, std::uint64_t begin, std::uint64_t end,
                       std::span<const std::int64_t> windows, std::uint64_t ranks,
                       fold_term* first) {
  fold_term* last = first;
  for (std::uint64_t group = begin / ranks; group * ranks < end; ++group) {
    const std::uint64_t own_bits = low_bits(std::min(end, (group + 1) * ranks) - begin) &
                                   ~low_bits(std::max(begin, group * ranks) - begin);
    const std::uint64_t window = windows[group] <= 0
                                     ? endless_window
                                     : std::min<std::uint64_t>(windows[group], endless_window);
    fold_term* term = std::ranges::find(first, last, window, &fold_term::window);
    if (term == last) *last++ = {0, window};
    term->mask |= repeat(own_bits, plan.field_bits, plan.piece_chunks);
  }
  std::ranges::sort(first, last, std::greater{}, &fold_term::window);
  return last;
}

void write_columns(const fold_plan& plan, std::span<const std::int64_t> windows,
                   std::uint64_t ranks, std::uint64_t* first_terms, fold_term* terms) {
  fold_term* next = terms;
  for (std::uint64_t line = 0; line < plan.lines; ++line) {
    const std::uint64_t line_end = (line + 1) * plan.field_bits;
    for (std::uint64_t key = line * plan.field_bits; key < line_end; key += word_bits) {
      *first_terms++ = next - terms;
      next = write_terms(plan, key, std::min(key + word_bits, line_end), windows, ranks, next);
    }
  }
  *first_terms = next - terms;
}

/// Returns the number of segments.
template <class Request>
std::uint64_t write_requests(const fold_plan& plan, std::span<const Request> requests,
                             planned_request* planned) {
  const int shift = std::countr_zero(plan.segment_chunks);
  std::uint64_t segments = 0;
  for (const Request& request : requests) {
    *planned++ = {request.num_chunks, request.offset_bytes / sizeof(std::uint64_t), segments};
    segments += request.num_chunks == 0 ? 1 : ((request.num_chunks - 1) >> shift) + 1;
  }
  *planned = {0, 0, segments};
  return segments;
}

}  // namespace

fold_plan fold_planner::plan(const fold_operation& op, std::span<const std::int64_t> windows,
                             std::span<const fold_request> requests, call_costs& costs) {
  fold_plan plan = geometry_of(op);
  const std::uint64_t columns = plan.lines * plan.columns;
  // A column has one term, and at most one more for each group that starts inside it.
  const std::uint64_t most_terms = columns + (plan.lines == 1 ? op.num_groups : 0);
  first_terms_at_ = (requests.size() + 1) * sizeof(planned_request);
  terms_at_ = first_terms_at_ + (columns + 1) * sizeof(std::uint64_t);

  tables_ = scratch_.reserve<std::byte>(terms_at_ + most_terms * sizeof(fold_term), costs);
  auto* first_terms = reinterpret_cast<std::uint64_t*>(tables_ + first_terms_at_);
  plan.num_requests = requests.size();
  plan.num_segments = write_requests(plan, requests, reinterpret_cast<planned_request*>(tables_));
  write_columns(plan, windows, op.num_ranks, first_terms,
                reinterpret_cast<fold_term*>(tables_ + terms_at_));
  size_bytes_ = terms_at_ + first_terms[columns] * sizeof(fold_term);
  return plan;
}

fold_plan fold_planner::plan(const prompt_operation& op, std::span<const prompt_request> requests,
                             call_costs& costs) {
  fold_plan plan{.field_bits = 1,
                 .piece_chunks = 1,
                 .segment_chunks = pieces_per_lane * warp_lanes,
                 .num_requests = requests.size(),
                 .chunk_tokens = op.chunk_tokens};
  size_bytes_ = terms_at_ = first_terms_at_ = (requests.size() + 1) * sizeof(planned_request);
  tables_ = scratch_.reserve<std::byte>(size_bytes_, costs);
  plan.num_segments = write_requests(plan, requests, reinterpret_cast<planned_request*>(tables_));
  return plan;
}

void fold_planner::upload_tables(fold_plan& plan, gpu& device) const {
  device.upload(resident_, tables_, size_bytes_);
  plan.requests = reinterpret_cast<const planned_request*>(resident_);
  plan.first_terms = reinterpret_cast<const std::uint64_t*>(resident_ + first_terms_at_);
  plan.terms = reinterpret_cast<const fold_term*>(resident_ + terms_at_);
}

}  // namespace densefold::detail::cuda
