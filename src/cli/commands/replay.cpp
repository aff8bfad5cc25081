#include <array>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "cli/commands/cache_replay.hpp"
#include "cli/flags/backend.hpp"
#include "cli/flags/model.hpp"
#include "cli/flags/values.hpp"

namespace densefold::cli {
namespace {

constexpr std::uint64_t unlimited_entries = UINT64_MAX;

struct cache_size {
  std::string as_typed = "unlimited";
  std::uint64_t amount = unlimited_entries;
  bool is_in_bytes = false;

  std::uint64_t entries(std::uint64_t entry_bytes) const {
    if (!is_in_bytes) return amount;
    if (entry_bytes == 0) {
      detail::fail<argument_error>("--cache ", as_typed, " is in bytes, so give --entry-size too");
    }
    return amount / entry_bytes;
  }
};

cache_size parse_cache_size(std::string_view text) {
  if (text == "unlimited") return {};
  if (text.starts_with("00")) reject(text, "sizes without separators: a comma starts the next");
  const bool is_in_bytes = text.ends_with('B');
  return {std::string(text), is_in_bytes ? parse_bytes(text) : parse_count(text), is_in_bytes};
}

/// What is printed for one cache size.
struct curve_point {
  const trace& requests;
  const cache_size& size;
  std::uint64_t capacity;
  replay_result result;

  double hit_rate() const {
    return static_cast<double>(result.hit_blocks) / std::max<std::size_t>(requests.ids.size(), 1);
  }

  std::uint64_t fold_ns(std::size_t percentile) const {
    const std::vector<std::uint64_t>& sorted = result.fold_ns;
    return sorted.empty() ? 0 : sorted[sorted.size() * percentile / 100];
  }
};

void print_point_as_json(const curve_point& point) {
  nlohmann::ordered_json object{
      {"cache_entries", point.capacity},     {"requests", point.requests.requests.size()},
      {"blocks", point.requests.ids.size()}, {"hit_blocks", point.result.hit_blocks},
      {"hit_rate", point.hit_rate()},        {"held_entries", point.result.held_entries},
      {"fold_median_ns", point.fold_ns(50)}, {"fold_p99_ns", point.fold_ns(99)}};
  if (point.capacity == unlimited_entries) object["cache_entries"] = nullptr;
  std::cout << object.dump() << '\n';
}

void print_curve_row(const std::array<std::string, 8>& cells) {
  constexpr std::array widths{9, 9, 10, 11, 9, 13, 12, 9};
  for (std::size_t i = 0; i < cells.size(); ++i) {
    std::cout << (i == 0 ? "" : " ") << std::setw(widths[i]) << cells[i];
  }
  std::cout << '\n';
}

void print_point_as_row(const curve_point& point) {
  using detail::concat;
  print_curve_row({point.size.as_typed, concat(point.requests.requests.size()),
                   concat(point.requests.ids.size()), concat(point.result.hit_blocks),
                   concat(std::fixed, std::setprecision(2), 100 * point.hit_rate(), '%'),
                   concat(point.result.held_entries), concat(point.fold_ns(50), " ns"),
                   concat(point.fold_ns(99), " ns")});
}

struct replay {
  std::string path;
  std::uint64_t block_tokens = 512;
  bool caps_hits = false;
  bool wants_json = false;
  std::vector<cache_size> sizes{{}};
  std::uint64_t entry_bytes = 0;
  model_flags model;
  backend_choice backend;

  std::vector<flag_group> flags() {
    return {{"Options",
             {{"TRACE", "PATH", "A file of JSON lines with hash_ids, or - for standard input",
               [this](auto text) { path = text; }, required},
              {"--block-tokens", "N", "How many tokens each of the trace's ids stands for [512]",
               [this](auto text) { block_tokens = parse_integer(text, 1, INT32_MAX); }},
              {"--cap", "", "Leave each prompt's last token to compute, as engines do",
               [this](auto) { caps_hits = true; }},
              {"--json", "", "Print a line of JSON for each cache size",
               [this](auto) { wants_json = true; }}}},
            {"Cache",
             {{"--cache", "LIST", "Sizes in entries or bytes, as in 5000,20k,1.5TB [unlimited]",
               [this](auto text) {
                 sizes.clear();
                 for (const auto item : split_list(text)) sizes.push_back(parse_cache_size(item));
               }},
              {"--entry-size", "SIZE", "Of one block of one group, as in 32MiB",
               [this](auto text) { entry_bytes = parse_bytes(text); }}}},
            model.flags(),
            backend.flags()};
  }

  void run() const {
    const bitmap::model served = model.build(block_tokens);
    std::vector<std::uint64_t> capacities(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) capacities[i] = sizes[i].entries(entry_bytes);
    context ctx = backend.open();
    const trace requests = read_trace(path, block_tokens, caps_hits);

    if (!wants_json) {
      print_curve_row({"cache", "requests", "blocks", "hit blocks", "hit rate", "held entries",
                       "fold median", "fold p99"});
    }
    for (std::size_t i = 0; i < sizes.size() && std::cout.flush(); ++i) {
      const curve_point point{
          requests, sizes[i], capacities[i],
          replay_through_cache(ctx, {requests, block_tokens, served, caps_hits}, capacities[i])};
      (wants_json ? print_point_as_json : print_point_as_row)(point);
    }
  }
};

}  // namespace

command replay_command() {
  return make_command<replay>("replay", "Run a trace of requests through an LRU cache of KV blocks",
                              R"(A line of the trace is a request, as in Mooncake's traces:
  {"input_length": 1100, "hash_ids": [0, 1, 2]}
A group is [Nx]KIND[@BLOCK], where KIND is full, window:TOKENS, local:TOKENS or mamba.
The cache has an entry for each block of each group. A request uses the blocks that its hit needs
and all that it computes, from last to first. Those before a window are not used, and age out.)");
}

}  // namespace densefold::cli
