#include <algorithm>

#include "reference/engines.hpp"

namespace densefold::detail::reference {
namespace {

bool test_bit(const std::byte* bytes, std::uint64_t index) {
  return (bytes[index / 8] >> (index % 8) & std::byte{1}) != std::byte{0};
}

void set_bit(std::byte* bytes, std::uint64_t index) {
  bytes[index / 8] |= std::byte{1} << (index % 8);
}

/// The bits of one request, by group, chunk and rank.
struct request_bits {
  const fold_operation& op;
  fold_request request;
  buffers parts;

  std::byte* bytes_of(std::uint64_t group, std::uint64_t rank) const {
    return parts[op.separate_rows ? group * op.num_ranks + rank : 0].data + request.offset_bytes;
  }

  std::uint64_t index_of(std::uint64_t group, std::uint64_t chunk, std::uint64_t rank) const {
    if (op.separate_rows) return chunk;
    if (op.layout == bitmap::layout::chunk_major) {
      return (chunk * op.num_groups + group) * op.num_ranks + rank;
    }
    if (op.layout == bitmap::layout::group_major) {
      return (group * request.num_chunks + chunk) * op.num_ranks + rank;
    }
    return (group * op.num_ranks + rank) * ((request.num_chunks + 7) / 8 * 8) + chunk;
  }

  bool has_every_rank(std::uint64_t group, std::uint64_t chunk) const {
    for (std::uint64_t rank = 0; rank < op.num_ranks; ++rank) {
      if (!test_bit(bytes_of(group, rank), index_of(group, chunk, rank))) return false;
    }
    return true;
  }
};

/// Returns the hit, and sets the bits of `servable` if it is not null.
std::uint64_t fold(const request_bits& found, std::span<const std::int64_t> windows,
                   std::byte* servable) {
  // A miss at chunk j rules out the lengths (j, j + window], or all after j for full attention.
  std::uint64_t ruled_out_through = 0;
  std::uint64_t hit = 0;
  for (std::uint64_t chunk = 0; chunk < found.request.num_chunks; ++chunk) {
    for (std::uint64_t group = 0; group < windows.size(); ++group) {
      if (found.has_every_rank(group, chunk)) continue;
      const std::uint64_t reach = windows[group] <= 0 ? UINT64_MAX : chunk + windows[group];
      ruled_out_through = std::max(ruled_out_through, reach);
    }
    if (chunk + 1 <= ruled_out_through) continue;
    hit = chunk + 1;
    if (servable != nullptr) set_bit(servable, chunk);
  }
  return hit;
}

void unfold(std::uint64_t hit, std::span<const std::int64_t> windows,
            const request_bits& retained) {
  for (std::uint64_t group = 0; group < windows.size(); ++group) {
    const std::uint64_t needed =
        windows[group] <= 0 ? hit : std::min<std::uint64_t>(hit, windows[group]);
    for (std::uint64_t chunk = hit - needed; chunk < hit; ++chunk) {
      for (std::uint64_t rank = 0; rank < retained.op.num_ranks; ++rank) {
        set_bit(retained.bytes_of(group, rank), retained.index_of(group, chunk, rank));
      }
    }
  }
}

/// As `fold`, where a chunk is any number of each group's blocks.
std::uint64_t fold_by_rules(std::span<const group_rule> rules, std::uint64_t num_chunks,
                            const auto& is_missing, std::byte* servable) {
  std::uint64_t ruled_out_through = 0;
  std::uint64_t hit = 0;
  for (std::uint64_t length = 1; length <= num_chunks; ++length) {
    for (std::size_t group = 0; group < rules.size(); ++group) {
      const group_rule& rule = rules[group];
      const std::uint64_t end = length * rule.blocks_per_chunk;
      for (std::uint64_t block = end - rule.blocks_per_chunk; block < end; ++block) {
        if (!is_missing(group, block)) continue;
        const std::uint64_t reach = rule.last_ruled_out(block) / rule.blocks_per_chunk;
        ruled_out_through = std::max(ruled_out_through, reach);
      }
      if (rule.look_ahead != 0 && is_missing(group, end)) {
        ruled_out_through = std::max(ruled_out_through, length);
      }
    }
    if (length <= ruled_out_through) continue;
    hit = length;
    if (servable != nullptr) set_bit(servable, length - 1);
  }
  return hit;
}

std::uint64_t fold_prompt(const prompt_operation& op, std::span<const group_rule> rules,
                          const prompt_request& prompt, const std::byte* found,
                          std::byte* servable) {
  const auto is_missing = [&](std::size_t group, std::uint64_t block) {
    key_walk walk(op, prompt.num_tokens);
    for (const group_rule& earlier : rules.first(group)) walk.next(earlier);
    const group_keys keys = walk.next(rules[group]);
    for (std::uint64_t rank = 0; rank < op.num_ranks; ++rank) {
      if (!test_bit(found, keys.position(block, rank))) return true;
    }
    return false;
  };
  return fold_by_rules(rules, prompt.num_chunks, is_missing, servable);
}

}  // namespace

void fold_engine::run(const fold_operation& op, buffers arguments, const input& in,
                      outcome& result) {
  const auto windows = arguments[fold_operation::windows].as<const std::int64_t>();
  const buffers outputs = arguments.subspan(fold_operation::output);
  for (const buffer& output : outputs) std::ranges::fill(output.as<std::byte>(), std::byte{0});

  const auto serve = [&](fold_request request) {
    if (op.steps == fold_steps::fold) {
      return fold({op, request, in.parts}, windows, outputs[0].data);
    }
    const std::uint64_t hit =
        op.steps == fold_steps::unfold ? op.hit : fold({op, request, in.parts}, windows, nullptr);
    unfold(hit, windows, {op, request, outputs});
    return hit;
  };
  if (op.is_batch) {
    std::ranges::transform(arguments[fold_operation::requests].as<const fold_request>(),
                           arguments[fold_operation::hits].as<std::uint64_t>().begin(), serve);
  } else {
    result.hit = serve({op.num_chunks, 0});
  }
}

void prompt_engine::run(const prompt_operation& op, buffers arguments, const input& in, outcome&) {
  const auto rules = arguments[prompt_operation::rules].as<const group_rule>();
  const auto servable = arguments[prompt_operation::servable].as<std::byte>();
  std::ranges::fill(servable, std::byte{0});
  auto hit = arguments[prompt_operation::hits].as<std::uint64_t>().begin();
  for (const auto& prompt : arguments[prompt_operation::requests].as<const prompt_request>()) {
    std::byte* const set = servable.empty() ? nullptr : servable.data() + 8 * prompt.servable_word;
    const std::byte* const found = in.parts[0].data + prompt.offset_bytes;
    *hit++ = op.chunk_tokens * fold_prompt(op, rules, prompt, found, set);
  }
}

void fleet_engine::run(const fleet_operation& op, buffers arguments, const input& in, outcome&) {
  const auto rules = arguments[fleet_operation::rules].as<const group_rule>();
  const auto blocks = arguments[fleet_operation::blocks].as<const holders>();
  const std::uint64_t* const masks = in.parts[0].as<const std::uint64_t>().data();
  auto hit = arguments[fleet_operation::hits].as<std::uint64_t>().begin();
  for (const auto& prompt : arguments[fleet_operation::requests].as<const fleet_request>()) {
    for (std::uint64_t worker = 0; worker < op.num_workers; ++worker) {
      const auto is_missing = [&](std::size_t group, std::uint64_t block) {
        block += prompt.first_block;
        for (const group_rule& earlier : rules.first(group)) {
          block += deciding_blocks(earlier, prompt.num_chunks);
        }
        return !blocks[block].has(worker, masks, op.mask_words());
      };
      *hit++ = op.chunk_tokens * fold_by_rules(rules, prompt.num_chunks, is_missing, nullptr);
    }
  }
}

void highest_bit_engine::run(const highest_bit_operation& op, buffers, const input& in,
                             outcome& result) {
  result.hit = op.num_bits;
  while (result.hit > 0 && !test_bit(in.parts[0].data, result.hit - 1)) --result.hit;
}

}  // namespace densefold::detail::reference
