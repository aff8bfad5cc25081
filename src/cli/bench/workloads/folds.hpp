#pragma once

// What the workloads on folds are made of. The developers' benchmarks vary them further. The model
// is that of `scene::standard_windows`.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/bench/workloads/workload.hpp"
#include "densefold/bitmap.hpp"

namespace densefold::cli::bench {

/// Whether a group's chunk is cached. If not, one of its ranks is missing, or all are.
enum class presence : std::uint8_t { cached, lacks_a_rank, absent };
using cache_pattern = std::function<presence(std::uint64_t group, std::uint64_t chunk)>;

cache_pattern cached_prefix(std::uint64_t num_cached);
void draw_pattern(const cache_pattern& cached, const bitmap::shape& request,
                  bitmap::mutable_view found);
bitmap::bits bitmap_of(const cache_pattern& cached, const bitmap::shape& request);

/// The input and the outputs of a call, in one kind of memory.
struct fold_buffers {
  bitmap::bits found;
  bitmap::bits retained;
  storage hits;  ///< On the host for a single request, since its call returns the hit.

  std::span<std::uint64_t> hit_span() {
    return {static_cast<std::uint64_t*>(hits.data()), hits.size_bytes() / sizeof(std::uint64_t)};
  }
};

struct fold_call {
  std::uint64_t size = 0;  ///< The problem's.
  std::uint64_t num_retained_bits = 0;
  std::size_t num_hits = 1;
  /// Returns the call on these buffers, which outlive it.
  std::function<std::function<void()>(context& ctx, fold_buffers& in)> bind;
};

problem fold_problem(bitmap::bits found, const fold_call& fold);
/// `fold_unfold_into` of one request. Its size is in chunks.
problem single_fold(bitmap::bits found, const bitmap::shape& request);
problem batch_fold(bitmap::bits found, const bitmap::request_batch& requests, std::uint64_t size);

/// The lengths of a service's requests, and how much of each its cache held.
struct traffic {
  std::vector<std::uint64_t> num_chunks{};
  std::vector<std::uint64_t> num_cached{};
};

/// Like Mooncake's trace: a median of 14 chunks, a mean of about 24, and a third of them cached.
traffic synthetic_traffic(std::uint64_t num_requests);
/// Folds and unfolds the requests as one batch. Its size is in requests.
problem traffic_fold(const traffic& load, bitmap::layout order);
/// The same, but finds their hits as prompts to `standard_model`.
problem traffic_prompts(const traffic& load, bitmap::layout order);

inline constexpr std::uint64_t standard_ranks = 8;
inline constexpr std::uint64_t standard_block_tokens = 512;
/// The groups of `scene::standard_windows`, described in tokens.
bitmap::model standard_model(std::uint64_t num_ranks, bitmap::layout order);

/// As in "8 groups and 8 ranks".
std::string describe_model(const bitmap::shape& request);

}  // namespace densefold::cli::bench
