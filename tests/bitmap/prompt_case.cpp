#include "bitmap/prompt_case.hpp"

#include <algorithm>
#include <string>

namespace densefold::test {
namespace {

using namespace bitmap;

/// The first of a prefix's tokens whose cache the next token depends on.
std::uint64_t first_token_needed(const group& layers, window_rounding rounding,
                                 std::uint64_t prefix) {
  const auto back = [prefix](std::uint64_t tokens) { return prefix - std::min(prefix, tokens); };
  switch (layers.attention) {
    case attention::sliding_window:
      if (rounding == window_rounding::lmcache) return back(layers.window_tokens);
      return back(std::max<std::uint64_t>(layers.window_tokens - 1, 1));
    case attention::chunked_local: return prefix / layers.window_tokens * layers.window_tokens;
    case attention::mamba: return back(1);
    default: return 0;
  }
}

bool can_serve(const group& layers, window_rounding rounding,
               const std::vector<std::uint64_t>& lost, std::uint64_t prefix) {
  const std::uint64_t end = layers.look_ahead ? prefix + 1 : prefix;
  for (std::uint64_t token = first_token_needed(layers, rounding, prefix); token < end;
       token += layers.block_tokens - token % layers.block_tokens) {
    if (lost.at(token / layers.block_tokens) != 0) return false;
  }
  return true;
}

/// The keys in the order of the layout. The padding of rows is junk.
bits pack_keys(const lost_ranks& lost, const model_options& options) {
  std::string text;
  const auto add = [&](std::uint64_t ranks, std::uint64_t first, std::uint64_t end) {
    for (std::uint64_t rank = first; rank < end; ++rank) text += (ranks >> rank & 1) ? '0' : '1';
  };
  if (options.layout == layout::chunk_major) {
    for (std::size_t block = 0; block < lost[0].size(); ++block) {
      for (const auto& blocks : lost) add(blocks[block], 0, options.num_ranks);
    }
    return bits::from_string(text);
  }
  for (const auto& blocks : lost) {
    if (options.layout == layout::group_major) {
      for (const std::uint64_t ranks : blocks) add(ranks, 0, options.num_ranks);
      continue;
    }
    for (std::uint64_t rank = 0; rank < options.num_ranks; ++rank) {
      for (const std::uint64_t ranks : blocks) add(ranks, rank, rank + 1);
      text.append((8 - text.size() % 8) % 8, rank % 2 == 0 ? '1' : '0');
    }
  }
  return bits::from_string(text);
}

}  // namespace

prompt_case solve(const std::vector<group>& groups, const model_options& options,
                  const prompt& asked, const lost_ranks& lost) {
  const std::uint64_t step = options.alignment_tokens;
  const auto is_allowed = [&](std::uint64_t prefix) {
    return std::ranges::all_of(groups, [&](const group& layers) {
      const std::uint64_t end = prefix + (layers.look_ahead ? layers.block_tokens : 0);
      return end <= asked.num_tokens && end <= asked.cap_tokens;
    });
  };
  const auto serves = [&](std::size_t index, std::uint64_t prefix) {
    return can_serve(groups[index], options.rounding, lost[index], prefix);
  };

  prompt_case result{asked, pack_keys(lost, options)};
  explanation& why = result.why;
  why.servable = bits(asked.num_tokens / step);
  why.longest_tokens.resize(groups.size());
  for (std::uint64_t prefix = step; is_allowed(prefix); prefix += step) {
    std::size_t num_serving = 0;
    for (std::size_t index = 0; index < groups.size(); ++index) {
      if (!serves(index, prefix)) continue;
      why.longest_tokens[index] = prefix;
      ++num_serving;
    }
    if (num_serving < groups.size()) continue;
    why.hit_tokens = prefix;
    why.servable.set(prefix / step - 1);
  }

  const std::uint64_t next = why.hit_tokens + step;
  for (const bool only_full : {true, false}) {
    for (std::size_t index = 0; index < groups.size() && is_allowed(next); ++index) {
      if (why.limiting_group || (only_full && groups[index].attention != attention::full)) continue;
      if (!serves(index, next)) why.limiting_group = index;
    }
  }
  for (const group& layers : groups) {
    const std::uint64_t first = first_token_needed(layers, options.rounding, why.hit_tokens);
    result.retained.push_back({first / layers.block_tokens, why.hit_tokens / layers.block_tokens});
  }
  return result;
}

}  // namespace densefold::test
