#include "cli/flags/model.hpp"

#include "base/errors.hpp"
#include "cli/flags/values.hpp"
#include "cli/messages.hpp"

namespace densefold::cli {
namespace {

using bitmap::attention;

constexpr std::int64_t most_groups = 1'000;
constexpr std::int64_t most_ranks = 4'096;

/// Takes `mark` and the number after it off the end of `text`. 0 if there is no `mark`.
std::uint64_t take_tokens(std::string_view& text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == text.npos) return 0;
  const std::uint64_t tokens = parse_integer(text.substr(at + 1), 1);
  text = text.substr(0, at);
  return tokens;
}

/// Parses [Nx]KIND[:WINDOW][@BLOCK], and appends its N groups.
void add_groups(std::string_view item, std::vector<bitmap::group>& groups) {
  std::string_view kind = item;
  std::int64_t count = 1;
  if (const std::size_t times = kind.find_first_not_of("0123456789");
      times != 0 && times != kind.npos && kind[times] == 'x') {
    count = parse_integer(kind.substr(0, times), 1, most_groups);
    kind.remove_prefix(times + 1);
  }
  bitmap::group each{.block_tokens = take_tokens(kind, '@')};
  each.window_tokens = take_tokens(kind, ':');
  each.attention = parse_choice<attention>(kind, {{"full", attention::full},
                                                  {"window", attention::sliding_window},
                                                  {"local", attention::chunked_local},
                                                  {"mamba", attention::mamba}});
  const bool has_window =
      each.attention == attention::sliding_window || each.attention == attention::chunked_local;
  if (has_window != (each.window_tokens != 0)) {
    reject(item, has_window ? detail::concat("its tokens too, as in ", kind, ":4096")
                            : detail::concat("no window with ", kind));
  }
  groups.insert(groups.end(), count, each);
}

}  // namespace

flag_group model_flags::flags() {
  return {
      "Model",
      {{"--groups", "LIST", "Its groups of layers, as in full,5xwindow:1024,mamba@2048 [full]",
        [this](auto text) {
          groups.clear();
          for (const std::string_view item : split_list(text)) add_groups(item, groups);
        }},
       {"--rounding", "NAME", "Of sliding windows to blocks: lmcache or vllm [lmcache]",
        [this](auto text) {
          using enum bitmap::window_rounding;
          options.rounding =
              parse_choice<bitmap::window_rounding>(text, {{"lmcache", lmcache}, {"vllm", vllm}});
        }},
       {"--alignment", "TOKENS", "A hit is a multiple of this [the least that suits all blocks]",
        [this](auto text) { options.alignment_tokens = parse_integer(text, 1); }},
       {"--look-ahead", "", "Full and window groups also need the block after the hit",
        [this](auto) { looks_ahead = true; }},
       {"--ranks", "N", "How many keys a block has, which changes only the fold's time [1]",
        [this](auto text) { options.num_ranks = parse_integer(text, 1, most_ranks); }}}};
}

bitmap::model model_flags::build(std::uint64_t trace_block_tokens) const {
  std::vector<bitmap::group> completed = groups;
  for (bitmap::group& each : completed) {
    if (each.block_tokens == 0) each.block_tokens = trace_block_tokens;
    if (each.block_tokens % trace_block_tokens != 0) {
      detail::fail<argument_error>("--groups: a block of ", each.block_tokens,
                                   " tokens is no multiple of the trace's, ", trace_block_tokens,
                                   " (--block-tokens)");
    }
    each.look_ahead = looks_ahead && (each.attention == attention::full ||
                                      each.attention == attention::sliding_window);
  }
  return bitmap::model(completed, options);
}

}  // namespace densefold::cli
