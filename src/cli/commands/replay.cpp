#include "pipeline/replay/replay.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "base/streamed.hpp"
#include "cli/flags/backend.hpp"
#include "cli/flags/model.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/values.hpp"

namespace densefold::cli {
namespace {

namespace replay = detail::replay;
using detail::concat;

replay::cache_size parse_cache_size(std::string_view text) {
  if (text == "unlimited") return {};
  if (text.starts_with("00")) reject(text, "sizes without separators: a comma starts the next");
  const bool is_in_bytes = text.ends_with('B');
  return {is_in_bytes ? parse_bytes(text) : parse_count(text), is_in_bytes};
}

/// `count` amounts, each the same multiple of the one before. Those between the ends are rounded to
/// three digits, so that they are what the table shows.
std::vector<std::uint64_t> even_steps(std::uint64_t first, std::uint64_t last, std::int64_t count) {
  const double ratio = static_cast<double>(last) / static_cast<double>(first);
  std::vector<std::uint64_t> steps{first};
  for (std::int64_t i = 1; i < count - 1; ++i) {
    const double amount = static_cast<double>(first) *
                          std::pow(ratio, static_cast<double>(i) / static_cast<double>(count - 1));
    const double unit = std::max(std::pow(10.0, std::floor(std::log10(amount)) - 2), 1.0);
    const auto step = static_cast<std::uint64_t>(std::round(amount / unit) * unit);
    if (steps.back() < step && step < last) steps.push_back(step);
  }
  steps.push_back(last);
  return steps;
}

/// The sizes of --cache, and how the table shows each.
struct cache_list {
  std::vector<replay::cache_size> sizes;
  std::vector<std::string> labels;

  /// Takes SIZE, FIRST..LAST or FIRST..LAST:COUNT.
  void add(std::string_view item) {
    const std::size_t dots = item.find("..");
    if (dots == item.npos) {
      sizes.push_back(parse_cache_size(item));
      labels.emplace_back(item);
      return;
    }
    const std::string_view rest = item.substr(dots + 2);
    const std::size_t colon = rest.find(':');
    const replay::cache_size first = parse_cache_size(item.substr(0, dots));
    const replay::cache_size last = parse_cache_size(rest.substr(0, colon));
    if (first.is_in_bytes != last.is_in_bytes || first.amount == 0 || first.amount >= last.amount ||
        last.amount == replay::cache_size::unlimited) {
      reject(item, "a range that rises from above 0 to a limit, as in 1k..1M or 100GB..10TB:9");
    }
    for (const std::uint64_t amount :
         colon == rest.npos ? replay::round_steps(first.amount, last.amount)
                            : even_steps(first.amount, last.amount,
                                         parse_integer(rest.substr(colon + 1), 2, 1000))) {
      sizes.push_back({amount, first.is_in_bytes});
      labels.push_back(amount == first.amount  ? std::string(item.substr(0, dots))
                       : amount == last.amount ? std::string(rest.substr(0, colon))
                                               : to_string(sizes.back()));
    }
  }
};

template <class Enum>
std::vector<Enum> parse_names(std::string_view text) {
  std::vector<Enum> chosen;
  for (const std::string_view item : split_list(text)) chosen.push_back(detail::named<Enum>(item));
  return chosen;
}

void print_point_as_json(const replay::point& point, const replay::setup& wanted,
                         std::size_t num_requests) {
  using nlohmann::ordered_json;
  const auto or_null = [](const auto& value) {
    return value ? ordered_json(*value) : ordered_json();
  };
  std::optional<std::uint64_t> entries;
  std::optional<std::uint64_t> bytes;
  if (point.size.amount != replay::cache_size::unlimited) {
    (point.size.is_in_bytes ? bytes : entries) = point.size.amount;
  }
  if (bytes && wanted.entry_bytes.size() == 1) entries = *bytes / wanted.entry_bytes[0];
  const ordered_json object{
      {"cache_entries", or_null(entries)},
      {"cache_bytes", or_null(bytes)},
      {"retention", detail::name_in(point.retention)},
      {"workers", wanted.num_workers},
      {"routing", point.routing ? ordered_json(detail::name_in(*point.routing)) : ordered_json()},
      {"requests", num_requests},
      {"blocks", point.num_blocks},
      {"hit_blocks", point.hit_blocks},
      {"hit_rate", point.hit_rate()},
      {"expected_blocks", or_null(point.expected_blocks)},
      {"held_entries", point.held_entries},
      {"held_bytes", or_null(point.held_bytes)},
      {"busiest_load", point.busiest_load},
      {"fold_median_ns", point.fold_median_ns},
      {"fold_p99_ns", point.fold_p99_ns}};
  std::cout << object.dump() << '\n';
}

/// Has only the columns that matter to the setup.
void print_point_as_row(const replay::point& point, const replay::setup& wanted,
                        std::size_t num_requests, std::string_view label, bool is_first) {
  std::ostringstream headings;
  std::ostringstream cells;
  const auto add = [&](std::string_view heading, int width, const auto&... parts) {
    headings << ' ' << std::setw(width) << heading;
    cells << ' ' << std::setw(width)
          << detail::streamed(std::fixed, std::setprecision(2), parts...);
  };
  add("cache", 9, label);
  if (replay::retention_matters(wanted.served)) {
    add("retention", 10, detail::name_in(point.retention));
  }
  if (point.routing) add("routing", 12, detail::name_in(*point.routing));
  add("requests", 9, num_requests);
  add("blocks", 10, point.num_blocks);
  add("hit blocks", 11, point.hit_blocks);
  add("hit rate", 9, 100 * point.hit_rate(), '%');
  add("held entries", 13, point.held_entries);
  if (point.held_bytes) add("held", 8, replay::to_string({*point.held_bytes, true}));
  if (point.routing) {
    add("busiest", 8, point.busiest_load);
  } else {
    add("fold median", 12, point.fold_median_ns, " ns");
    add("fold p99", 9, point.fold_p99_ns, " ns");
  }
  if (is_first) std::cout << headings.str().substr(1) << '\n';
  std::cout << cells.str().substr(1) << '\n';
}

struct replay_subcommand {
  std::string path;
  std::uint64_t block_tokens = 512;
  bool caps_hits = false;
  bool wants_json = false;
  std::filesystem::path png;
  cache_list caches;
  std::vector<replay::retention> retentions;
  std::optional<std::uint64_t> num_workers;
  std::vector<replay::routing> routings;
  std::optional<double> max_load;
  model_flags model;
  backend_choice backend;

  std::vector<flag_group> flags() {
    return {
        {"Options",
         {{"TRACE", "PATH", "A file of JSON lines with hash_ids, or - for standard input",
           [this](auto text) { path = text; }, required},
          {"--block-tokens", "N", "How many tokens each of the trace's ids stands for [512]",
           [this](auto text) { block_tokens = parse_integer(text, 1, INT32_MAX); }},
          {"--cap", "", "Leave each prompt's last token to compute, as engines do",
           [this](auto) { caps_hits = true; }},
          {"--json", "", "Print a line of JSON for each result",
           [this](auto) { wants_json = true; }},
          {"--png", "PATH", "Draw the curve; without --cache, over a range that suits the trace",
           [this](auto text) { png = parse_output(text, {".png"}); }}}},
        {"Cache",
         {{"--cache", "LIST", "Entries or bytes, as in 5000,20k or 100GB..10TB [unlimited]",
           [this](auto text) {
             for (const auto item : split_list(text)) caches.add(item);
           }},
          {"--retention", "NAME", "Of windowed and Mamba blocks: vllm or all [both]",
           [this](auto text) { retentions = parse_names<replay::retention>(text); }}}},
        {"Fleet",
         {{"--workers", "N", "How many workers there are, each with a cache of that size [1]",
           [this](auto text) { num_workers = parse_integer(text, 1); }},
          {"--routing", "LIST", "Of round-robin, full (attention alone) and exact [all three]",
           [this](auto text) { routings = parse_names<replay::routing>(text); }},
          {"--max-load", "X", "The most that a worker gets, in even shares of requests [1.25]",
           [this](auto text) { max_load = parse_number(text); }}}},
        model.flags(),
        backend.flags()};
  }

  replay::setup checked_setup(const described_model& described) const {
    if (!num_workers && (max_load || !routings.empty())) {
      throw argument_error("--routing and --max-load need --workers");
    }
    replay::setup wanted{described.served, block_tokens, described.entry_bytes,   caps_hits,
                         caches.sizes,     retentions,   num_workers.value_or(1), routings};
    wanted.max_load = max_load.value_or(wanted.max_load);
    if (wanted.sizes.empty() && png.empty()) wanted.sizes.emplace_back();
    for (const message& each : replay::check(wanted, !png.empty())) warn(each);
    if (png.empty()) return wanted;
    if (is_standard_output(png)) {
      throw argument_error("--png needs a file, since the results go to standard output");
    }
    check_output("--png", png, path);
    return wanted;
  }

  void run() const {
    const described_model described = model.build(block_tokens);
    const replay::setup wanted = checked_setup(described);
    context ctx = backend.open();
    const replay::trace trace = replay::read_trace(path, block_tokens, caps_hits);
    for (const message& each : trace.warnings) warn(each);

    if (!wants_json) std::cout << described.summary;
    std::vector<replay::point> points;
    replay::run(ctx, trace, wanted, [&](const replay::point& point) {
      const auto& labels = caches.labels;
      if (wants_json) {
        print_point_as_json(point, wanted, trace.requests.size());
      } else {
        print_point_as_row(
            point, wanted, trace.requests.size(),
            labels.empty() ? to_string(point.size) : labels[points.size() % labels.size()],
            points.empty());
      }
      points.push_back(point);
      return std::cout.flush().good();
    });
    if (!png.empty() && std::cout) detail::write_picture(png, replay::draw_curve(points, wanted));
  }
};

}  // namespace

command replay_command() {
  return make_command<replay_subcommand>(
      "replay", "Run a trace of requests through LRU caches of KV blocks",
      R"(A line of the trace is a request, as in Mooncake's traces:
  {"input_length": 1100, "hash_ids": [0, 1, 2]}
A group is [Nx]KIND[@BLOCK], where KIND is full, window:TOKENS, local:TOKENS or mamba.
A range of sizes has steps of 1, 2 and 5, or with :N after it, N sizes in all.
Under the retention vllm, a windowed or Mamba group stores only what a hit at the prompt's end, or
where it parts from another prompt, would need. Under all, it stores every block.
Example: densefold replay trace.jsonl --model config.json --cap --cache 100GB..10TB --png out.png)");
}

}  // namespace densefold::cli
