#include "cli/flags/model.hpp"

#include <array>
#include <iomanip>

#include "base/errors.hpp"
#include "base/streamed.hpp"
#include "base/wording.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/values.hpp"
#include "cli/messages.hpp"
#include "pipeline/replay/model_config.hpp"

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

/// As in "gpt_oss: 18 layers of window:128, 4.5 MiB a block".
std::string summary_of(const detail::replay::model_config& read) {
  constexpr std::array kinds{"full", "window", "local", "mamba"};
  std::string lines;
  for (std::size_t i = 0; i < read.groups.size(); ++i) {
    const bitmap::group& each = read.groups[i];
    const double mebibytes = static_cast<double>(read.block_bytes[i]) / (1 << 20);
    lines +=
        detail::concat(read.architecture, ": ", detail::counted(read.num_layers[i], "layer"),
                       " of ", kinds.at(static_cast<std::size_t>(each.attention)),
                       each.window_tokens != 0 ? detail::concat(':', each.window_tokens) : "", ", ",
                       detail::streamed(std::setprecision(5), mebibytes), " MiB a block\n");
  }
  return lines;
}

}  // namespace

flag_group model_flags::flags() {
  return {
      "Model",
      {{"--model", "PATH", "Its Hugging Face config.json, which gives the groups and their sizes",
        [this](auto text) { config = guarded_input(text); }},
       {"--cache-dtype", "NAME",
        "With --model, of keys and values: as in bfloat16 or fp8 [16 bits]",
        [this](auto text) { cache_dtype = text; }},
       {"--groups", "LIST", "Or its groups, as in full,5xwindow:1024,mamba@2048 [full]",
        [this](auto text) {
          for (const std::string_view item : split_list(text)) add_groups(item, groups);
        }},
       {"--entry-size", "LIST", "The bytes of a block of each group, as in 40MiB,208MiB",
        [this](auto text) {
          for (const auto item : split_list(text)) entry_bytes.push_back(parse_bytes(item));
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

described_model model_flags::build(std::uint64_t trace_block_tokens) const {
  if (config && (!groups.empty() || !entry_bytes.empty())) {
    throw argument_error(
        "--model gives the groups and their sizes; drop --groups and --entry-size");
  }
  if (cache_dtype && !config) throw argument_error("--cache-dtype needs --model");
  detail::replay::model_config read{.groups = groups, .block_bytes = entry_bytes};
  if (config) {
    read = detail::replay::read_model_config(*config, trace_block_tokens,
                                             cache_dtype.value_or("auto"));
  }
  if (read.groups.empty()) read.groups.emplace_back();
  for (bitmap::group& each : read.groups) {
    if (each.block_tokens == 0) each.block_tokens = trace_block_tokens;
    each.look_ahead = looks_ahead && (each.attention == attention::full ||
                                      each.attention == attention::sliding_window);
  }
  return {bitmap::model(read.groups, options), read.block_bytes, config ? summary_of(read) : ""};
}

}  // namespace densefold::cli
