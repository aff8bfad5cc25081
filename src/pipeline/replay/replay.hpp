#pragma once

// Runs a trace through the LRU caches of one or more workers. docs/replay.md gives the rules. This
// is what the command and Python share.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/choice_names.hpp"
#include "densefold/bitmap/model.hpp"
#include "densefold/context.hpp"
#include "io/write/picture.hpp"
#include "pipeline/replay/trace.hpp"

// Exported for the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail::replay {

/// Which of the blocks that it computes a windowed or Mamba group stores.
enum class retention : std::uint8_t { vllm, all };
enum class routing : std::uint8_t { round_robin, full, exact };

struct cache_size {
  static constexpr std::uint64_t unlimited = UINT64_MAX;

  std::uint64_t amount = unlimited;  ///< For each worker.
  bool is_in_bytes = false;          ///< Otherwise in entries.
};

struct setup {
  /// Its layout and ranks change only the fold's time. Each block is a multiple of the trace's.
  bitmap::model served;
  std::uint64_t block_tokens = 512;  ///< The trace's.
  /// The bytes of a block: none, one size for all groups, or one for each.
  std::vector<std::uint64_t> entry_bytes{};
  bool caps_hits = false;  ///< Whether a hit is at most `input_length` - 1.
  /// If there are none, a range that ends where the cache holds the whole trace.
  std::vector<cache_size> sizes{};
  /// If there are none, both, or only `all` for a model to which they are the same.
  std::vector<replay::retention> retentions{};
  std::uint64_t num_workers = 1;
  /// If there are none, all three, or none for a single worker.
  std::vector<replay::routing> routings{};
  /// The most of the recent requests that a worker may have, as a multiple of its even share.
  double max_load = 1.25;
};

/// The result of one pass through the trace.
struct point {
  cache_size size;
  replay::retention retention = retention::all;
  std::optional<replay::routing> routing{};
  /// In the trace's blocks: all, those that hit, and those that the router expected to hit.
  std::uint64_t num_blocks = 0;
  std::uint64_t hit_blocks = 0;
  std::optional<std::uint64_t> expected_blocks{};
  /// In all the caches at the end.
  std::uint64_t held_entries = 0;
  std::optional<std::uint64_t> held_bytes{};
  /// The busiest worker's requests, as a multiple of the mean.
  double busiest_load = 1;
  std::uint64_t fold_median_ns = 0;
  std::uint64_t fold_p99_ns = 0;

  double hit_rate() const {
    return num_blocks == 0 ? 0 : static_cast<double>(hit_blocks) / static_cast<double>(num_blocks);
  }
};

/// Whether the model has a group to which the retention matters.
bool retention_matters(const bitmap::model& served);

/// Throws `argument_error` for a setup that cannot run, or whose curve cannot be drawn if it is to
/// be. Returns warnings.
std::vector<message> check(const setup& wanted, bool is_drawn);

/// Gives `take` the point for each retention, routing and size, in that order, for as long as it
/// returns true. The setup has passed `check`.
void run(context& ctx, const trace& requests, const setup& wanted,
         const std::function<bool(const point&)>& take);

/// `first`, each 1, 2 or 5 times a power of ten after it, and `last`.
std::vector<std::uint64_t> round_steps(std::uint64_t first, std::uint64_t last);

/// As in "20k", "1.5TB" or "unlimited", to three digits.
std::string to_string(const cache_size& size);

/// Hit rate against size, with a line for each retention and routing.
picture draw_curve(std::span<const point> points, const setup& drawn);

}  // namespace densefold::detail::replay
#pragma GCC visibility pop

namespace densefold::detail {

template <>
inline constexpr auto names_in<replay::retention> = name_list("vllm", "all");
template <>
inline constexpr auto names_in<replay::routing> = name_list("round-robin", "full", "exact");

}  // namespace densefold::detail
