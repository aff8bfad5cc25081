// Checks a `bitmap::model`, and lowers each of its groups to a `group_rule`.

#include <algorithm>
#include <numeric>
#include <utility>

#include "bitmap/planning.hpp"
#include "densefold/bitmap/model.hpp"

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

void check_group(const group& each, std::size_t index) {
  const auto refuse = [index](const auto&... cause) {
    fail<argument_error>(during("model"), "group ", index, " ", cause...);
  };
  const bool slides = each.attention == attention::sliding_window;
  const bool is_local = each.attention == attention::chunked_local;
  if (each.attention > attention::mamba) {
    refuse("has no kind of attention, but the number ", static_cast<int>(each.attention));
  }
  if (each.block_tokens == 0) refuse("has block_tokens 0; expected at least 1");
  if ((slides || is_local) && each.window_tokens == 0) {
    refuse("has window_tokens 0; expected at least 1");
  }
  if (!slides && !is_local && each.window_tokens != 0) {
    refuse("has window_tokens ", each.window_tokens,
           ", which is only for sliding windows and chunked-local attention");
  }
  if (is_local && each.window_tokens % each.block_tokens != 0) {
    refuse("is chunked-local over ", each.window_tokens, " tokens; expected a multiple of its ",
           "block of ", each.block_tokens);
  }
  if (each.look_ahead && !slides && each.attention != attention::full) {
    refuse("has look_ahead, which is only for full attention and sliding windows");
  }
}

std::uint64_t checked_alignment(std::span<const group> groups, std::uint64_t given) {
  std::uint64_t least = 1;
  for (const group& each : groups) {
    const std::uint64_t factor = each.block_tokens / std::gcd(least, each.block_tokens);
    if (__builtin_mul_overflow(least, factor, &least) || std::max(least, given) > max_bits) {
      fail<limit_error>(during("model"), "the alignment passes the fixed limit of 2^60 tokens");
    }
  }
  if (given % least != 0) {
    fail<argument_error>(during("model"), setting("alignment_tokens", given),
                         "; expected a multiple of ", least, ", so as to be one of every block");
  }
  return std::max(least, given);
}

std::uint64_t window_blocks(const group& each, window_rounding rounding) {
  if (each.attention == attention::full) return endless_window;
  if (each.attention == attention::mamba) return 1;
  const bool holds_new_token = each.attention == attention::sliding_window &&
                               rounding == window_rounding::vllm && each.window_tokens > 1;
  const std::uint64_t cached_tokens = each.window_tokens - (holds_new_token ? 1 : 0);
  return std::min((cached_tokens - 1) / each.block_tokens + 1, endless_window);
}

}  // namespace

model::model(std::vector<group> groups, const model_options& options) {
  if (groups.empty())
    fail<argument_error>(during("model"), "there are no groups; expected at least 1");
  if (options.rounding > window_rounding::vllm) {
    fail<argument_error>(during("model"), "there is no rounding number ",
                         static_cast<int>(options.rounding));
  }
  checked_num_rows("model", groups.size(), options.num_ranks, options.layout);
  for (std::size_t i = 0; i < groups.size(); ++i) check_group(groups[i], i);
  const std::uint64_t alignment = checked_alignment(groups, options.alignment_tokens);

  auto plan = std::make_shared<model_plan>();
  plan->op = {groups.size(), options.num_ranks, alignment, options.layout};
  plan->options = options;
  plan->options.alignment_tokens = alignment;
  auto& sizes = plan->block_sizes;
  for (const group& each : groups) {
    plan->rules.push_back({.block_tokens = each.block_tokens,
                           .blocks_per_chunk = alignment / each.block_tokens,
                           .window = window_blocks(each, options.rounding),
                           .restarts = each.attention == attention::chunked_local,
                           .look_ahead = each.look_ahead});
    if (each.look_ahead) {
      plan->look_ahead_tokens = std::max(plan->look_ahead_tokens, each.block_tokens);
    }
    auto size = std::ranges::find(sizes, each.block_tokens, &model_plan::block_size::tokens);
    if (size == sizes.end()) size = sizes.insert(size, {each.block_tokens});
    size->num_rows += options.num_ranks;
  }
  if (options.layout == layout::chunk_major && sizes.size() > 1) {
    fail<argument_error>(during("model"),
                         "chunk_major needs one block size, but there are blocks of ",
                         sizes[0].tokens, " and ", sizes[1].tokens, "; use group_major or rows");
  }
  plan->groups = std::move(groups);
  plan_ = std::move(plan);
}

std::span<const group> model::groups() const { return plan_->groups; }

const model_options& model::options() const { return plan_->options; }

std::uint64_t model::num_bits(std::uint64_t num_tokens) const {
  return plan_->num_bits("num_bits", num_tokens);
}

std::uint64_t model::position(std::uint64_t num_tokens, std::size_t group, std::uint64_t block,
                              std::uint64_t rank) const {
  constexpr const char* call = "position";
  plan_->num_bits(call, num_tokens);
  require_group(call, *plan_, group);
  const std::uint64_t num_blocks = num_tokens / plan_->rules[group].block_tokens;
  if (block >= num_blocks || rank >= plan_->op.num_ranks) {
    fail<argument_error>(during(call), "group ", group, " has no rank ", rank, " of block ", block,
                         ", but ", plan_->op.num_ranks, " ranks of ", num_blocks, " whole blocks");
  }
  key_walk walk(plan_->op, num_tokens);
  for (std::size_t earlier = 0; earlier < group; ++earlier) walk.next(plan_->rules[earlier]);
  return walk.next(plan_->rules[group]).position(block, rank);
}

block_range model::retained(std::uint64_t hit_tokens, std::size_t group) const {
  require_group("retained", *plan_, group);
  const std::uint64_t alignment = plan_->op.chunk_tokens;
  const std::uint64_t num_chunks = quick_divide(hit_tokens, alignment);
  if (num_chunks * alignment != hit_tokens || hit_tokens > max_bits) {
    fail<argument_error>("retained: the hit is ", hit_tokens, " tokens; expected a multiple of ",
                         "the alignment, ", alignment, ", up to 2^60");
  }
  const group_rule& rule = plan_->rules[group];
  const std::uint64_t end = num_chunks * rule.blocks_per_chunk;
  return {rule.first_needed(end), end};
}

}  // namespace densefold::bitmap
