#pragma once

// Vector kernels for cells: the weights that are added to them, and the output values made of them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/accumulate/chunk.hpp"
#include "dispatch/operations/accumulate.hpp"
#include "dispatch/operations/splat.hpp"

namespace densefold::detail::cpu {

/// Consecutive output values. The kernels here write float32 and float64.
struct output_strip {
  void* data = nullptr;
  std::size_t size = 0;
  dtype type = dtype::float32;
  bool bypass_cache = false;

  output_strip subrange(std::size_t first, std::size_t count) const {
    return {static_cast<std::byte*>(data) + first * size_of(type), count, type, bypass_cache};
  }
};

void narrow_to_float16(const float* values, std::size_t size, float16* out);

/// Fills a strip of any float type. Calls `write(done, strip)` to write the values from number
/// `done` on, always with a strip of a type that the kernels support.
template <class Write>
void write_floats(const output_strip& out, const Write& write) {
  if (out.type != dtype::float16) return write(0, out);
  alignas(64) float values[block_events];
  for (std::size_t done = 0; done < out.size; done += block_events) {
    const std::size_t size = std::min(block_events, out.size - done);
    write(done, output_strip{values, size, dtype::float32});
    narrow_to_float16(values, size, static_cast<float16*>(out.data) + done);
  }
}

/// A pixel's sums for its own output (low half) and the next (high half), each plus `pair_bias`.
/// One addition updates both, and sets a bit of `pair_overflow` if either leaves its range.
using packed_pair = std::uint64_t;
inline constexpr std::int32_t pair_bias = 1 << 30;
inline constexpr packed_pair pair_overflow = 0x8000'0000'8000'0000;
inline constexpr packed_pair empty_pair = 0x4000'0000'4000'0000;

/// `weights_of` for a block, as addends to packed pairs. The span is below `pair_bias`.
void pack_weights(const staged_events& events, const accumulate_rule& op, const slice& s,
                  packed_pair* weights);

/// Writes `finish_weighted` of each pair's own sum, then moves the pair's next sum into its place.
void finish_pairs(packed_pair* pairs, std::int64_t span, const output_strip& out);

/// The cells that are marked, and finished, together: a cache line of float32 values.
inline constexpr std::size_t run_cells = 16;

/// Lists the first cells of the runs in [begin, end) whose marks are not 0, and returns how many.
/// The list has room for all, and `list_slack` more.
std::size_t list_marked_runs(const std::uint8_t* marks, std::size_t begin, std::size_t end,
                             std::int32_t* listed);

/// `finish_pairs`, where only the runs that start at these cells are not empty. `out` starts at the
/// cell `first`, and is whole runs.
void finish_pair_runs(packed_pair* pairs, std::span<const std::int32_t> runs, std::size_t first,
                      std::int64_t span, const output_strip& out);

/// exp(-(now - stamp + fraction) / tau), or 0 where the stamp is 0. The difference is taken in the
/// stamps' type, so `now` need not fit that if the ages do.
struct decay {
  std::int64_t now = 0;
  double fraction = 0;
  double tau = 1;
};

void finish_stamps(const std::int32_t* stamps, const decay& rule, const output_strip& out);
void finish_stamps(const std::int64_t* stamps, const decay& rule, const output_strip& out);

/// TORE's value of each age: `now` - stamp, modulo 2^32, plus `fraction`.
void finish_ages(const std::int32_t* stamps, std::int32_t now, double fraction,
                 const output_strip& out);

/// How many values past its end a kernel may write to a list.
inline constexpr std::size_t list_slack = 64;

/// Lists the indices from `first` on of the `size` values that are not 0. Returns how many.
std::size_t list_nonzero(const double* values, std::uint32_t first, std::size_t size,
                         std::int32_t* listed);

/// `rectifier::move`, for the listed pixels whose four neighbours are all inside the sensor, and
/// whose values are below 2^19. The rule has no table, and is not `truncated`. Leaves the other
/// pixels in the list, and returns how many.
std::size_t spread_inner_pixels(const rectifier& rule, const double* plain, std::int32_t* listed,
                                std::size_t count, std::int64_t* sums);

/// Writes each sum of shares as a value, and clears it.
void finish_shares(std::int64_t* sums, const output_strip& out);

/// `finish_net` of each sum.
void finish_nets(const std::int32_t* sums, const accumulate_rule& op, const output_strip& out);

}  // namespace densefold::detail::cpu
