#include "base/bit_words.hpp"
#include "bitmap/checks.hpp"
#include "remote/server/checks.hpp"

namespace densefold::detail::remote {
namespace {

constexpr const char* served_fold = "the server's fold";

input_limits check_fold_batch(const fold_operation& op, buffers arguments, std::uint64_t num_rows) {
  require(op.steps == fold_steps::both && !op.separate_rows && arguments.size() == 4,
          "a batch takes both steps, on one bitmap");
  const std::span requests =
      check_array<fold_request>("requests", arguments[fold_operation::requests], access::read);
  std::uint64_t num_bits = 0;
  for (const fold_request& each : requests) {
    require(each.offset_bytes == num_bits / 8, "a request does not follow the one before");
    num_bits += 64 * words_for(checked_num_bits(served_fold, each.num_chunks, num_rows, op.layout));
    require_within_limit(served_fold, num_bits);
  }
  check_array<std::uint64_t>("hits", arguments[fold_operation::hits], access::written,
                             requests.size());
  check_buffer("the output", arguments[fold_operation::output], access::written, num_bits / 8, 8);
  return {.part_bytes = num_bits / 8, .alignment = 8};
}

std::span<const group_rule> checked_rules(const buffer& given, std::uint64_t num_groups,
                                          std::uint64_t chunk_tokens) {
  require(chunk_tokens >= 1 && chunk_tokens <= bitmap::max_bits, "a chunk is out of range");
  const std::span rules = check_array<group_rule>("rules", given, access::read, num_groups);
  for (const group_rule& rule : rules) {
    require(product_of({rule.block_tokens, rule.blocks_per_chunk}) == chunk_tokens,
            "a chunk is not a whole number of a group's blocks");
    require(rule.window >= 1 && rule.window <= endless_window &&
                std::uint64_t{rule.restarts} + rule.look_ahead <= 1,
            "a group's rule is out of range");
  }
  return rules;
}

std::uint64_t checked_prompt_bits(const prompt_operation& op, std::span<const group_rule> rules,
                                  const prompt_request& prompt) {
  require(prompt.num_tokens <= bitmap::max_bits &&
              prompt.num_chunks <= prompt.num_tokens / op.chunk_tokens,
          "a prompt is too long, or shorter than its chunks");
  std::uint64_t num_bits = 0;
  for (const group_rule& rule : rules) {
    const std::uint64_t num_blocks = quick_divide(prompt.num_tokens, rule.block_tokens);
    require(prompt.num_chunks == 0 ||
                prompt.num_chunks * rule.blocks_per_chunk + rule.look_ahead <= num_blocks,
            "a prompt lacks the block that is looked ahead to");
    num_bits += checked_num_bits(served_fold, num_blocks, op.num_ranks, op.layout);
    require_within_limit(served_fold, num_bits);
  }
  return num_bits;
}

}  // namespace

input_limits check_operation(const fold_operation& op, buffers arguments) {
  const std::uint64_t num_rows =
      checked_num_rows(served_fold, op.num_groups, op.num_ranks, op.layout);
  require(arguments.size() > fold_operation::output, "a fold lacks an argument");
  check_array<std::int64_t>("windows", arguments[fold_operation::windows], access::read,
                            op.num_groups);
  if (op.is_batch) return check_fold_batch(op, arguments, num_rows);

  check_buffer("requests", arguments[fold_operation::requests], access::read, 0);
  check_buffer("hits", arguments[fold_operation::hits], access::written, 0);
  require(op.hit <= op.num_chunks, "the hit is longer than the request");
  require(!op.separate_rows || op.layout == bitmap::layout::rows, "the layout has no rows");
  const std::uint64_t num_bits = checked_num_bits(served_fold, op.num_chunks, num_rows, op.layout);
  const std::uint64_t num_parts = op.separate_rows ? num_rows : 1;
  const std::uint64_t part_bytes = bytes_for(op.separate_rows ? op.num_chunks : num_bits);

  const bool is_servable = op.steps == fold_steps::fold;
  const buffers outputs = arguments.subspan(fold_operation::output);
  require(outputs.size() == (is_servable ? 1 : num_parts), "the number of outputs is wrong");
  for (const buffer& each : outputs) {
    check_buffer("the output", each, access::written,
                 is_servable ? bytes_for(op.num_chunks) : part_bytes);
  }
  return {.num_parts = op.steps == fold_steps::unfold ? 0 : num_parts, .part_bytes = part_bytes};
}

input_limits check_operation(const highest_bit_operation& op, buffers arguments) {
  require(arguments.empty(), "the highest bit takes no arguments");
  require_within_limit(served_fold, op.num_bits);
  return {.part_bytes = bytes_for(op.num_bits)};
}

input_limits check_operation(const prompt_operation& op, buffers arguments) {
  checked_num_rows(served_fold, op.num_groups, op.num_ranks, op.layout);
  require(arguments.size() == 4, "prompts take four arguments");
  const std::span rules =
      checked_rules(arguments[prompt_operation::rules], op.num_groups, op.chunk_tokens);
  for (const group_rule& rule : rules) {
    require(op.layout != bitmap::layout::chunk_major || rule.block_tokens == rules[0].block_tokens,
            "chunk_major needs one block size");
  }

  const std::span prompts =
      check_array<prompt_request>("requests", arguments[prompt_operation::requests], access::read);
  std::uint64_t num_bits = 0;
  std::uint64_t num_words = 0;
  for (const prompt_request& each : prompts) {
    require(each.offset_bytes == 8 * words_for(num_bits) && each.servable_word == num_words,
            "a prompt does not follow the one before");
    num_bits = 8 * each.offset_bytes + checked_prompt_bits(op, rules, each);
    require_within_limit(served_fold, num_bits);
    num_words += words_for(each.num_chunks);
  }
  check_array<std::uint64_t>("hits", arguments[prompt_operation::hits], access::written,
                             prompts.size());
  const buffer& servable = arguments[prompt_operation::servable];
  check_array<std::uint64_t>("servable", servable, access::written,
                             servable.size_bytes > 0 ? num_words : 0);
  return {.part_bytes = bytes_for(num_bits), .max_padding_bytes = 7};
}

input_limits check_operation(const fleet_operation& op, buffers arguments) {
  require(arguments.size() == 4, "a fleet takes four arguments");
  require(op.num_groups >= 1 && op.num_workers >= 1 && op.num_workers <= max_workers,
          "a fleet's groups or workers are out of range");
  const std::span rules =
      checked_rules(arguments[fleet_operation::rules], op.num_groups, op.chunk_tokens);
  const std::span prompts =
      check_array<fleet_request>("requests", arguments[fleet_operation::requests], access::read);
  std::uint64_t num_blocks = 0;
  std::uint64_t most_chunks = 0;
  for (const fleet_request& each : prompts) {
    require(each.first_block == num_blocks, "a prompt does not follow the one before");
    require(each.num_chunks <= bitmap::max_bits / op.chunk_tokens, "a prompt is too long");
    for (const group_rule& rule : rules) {
      num_blocks += deciding_blocks(rule, each.num_chunks);
      require_within_limit(served_fold, num_blocks);
    }
    most_chunks = std::max(most_chunks, each.num_chunks);
  }
  for (holders each : check_array<holders>("blocks", arguments[fleet_operation::blocks],
                                           access::read, num_blocks)) {
    require(!each.is_mask() || each.mask_number() < op.num_masks, "a block's mask is missing");
    for (; !each.is_mask() && !each.is_empty(); each = each.rest()) {
      require(each.first() < op.num_workers, "a block's worker is out of range");
    }
  }
  check_array<std::uint64_t>("hits", arguments[fleet_operation::hits], access::written,
                             product_of({prompts.size(), op.num_workers}));
  return {.part_bytes = product_of({op.num_masks, op.mask_words(), 8}),
          .alignment = 8,
          .state_bytes = product_of({op.num_groups + 2 * most_chunks, op.mask_words(), 8})};
}

}  // namespace densefold::detail::remote
