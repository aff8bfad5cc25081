#include <algorithm>
#include <atomic>

#include "base/cancellation.hpp"
#include "cpu/accumulate/cell_kernels.hpp"
#include "cpu/engines.hpp"
#include "cpu/prefetch.hpp"
#include "dispatch/event_columns.hpp"

namespace densefold::detail::cpu {
namespace {

constexpr std::size_t splat_block = 256;

[[gnu::flatten]] void splat_events(const splatter& shared, std::uint64_t first, std::size_t size,
                                   std::int64_t bin, std::int64_t* sums) {
  constexpr std::size_t lead = 8;
  const splatter splat = shared;  // A copy, which the stores below cannot alias.
  splatter::point points[splat_block];
  for (std::size_t i = 0; i < size; ++i) points[i] = splat.point_of(first + i);
  std::int64_t t[splat_block];
  std::int64_t p[splat_block];
  read_integers(splat.events.t, first, size, t);
  read_integers(splat.events.p, first, size, p);
  const std::int64_t width = splat.mover.sensor.width;
  for (std::size_t i = 0; i < size; ++i) {
    const splatter::point soon = points[std::min(i + lead, size - 1)];
    if (splat.is_near(soon) && !splat.mover.rule.has_table()) {
      const std::int64_t pixel =
          static_cast<std::int64_t>(soon.y) * width + static_cast<std::int64_t>(soon.x);
      prefetch_for_write(sums, pixel);
      prefetch_for_write(sums, pixel + width);
    }
    splat.spread(points[i], splat.weight_of(t[i], p[i], bin),
                 [plane = sums + splat.first_cell_of(p[i])](
                     std::int32_t pixel, std::int64_t share) { plane[pixel] += share; });
  }
}

void splat_bin(const splatter& splat, std::int64_t bin, std::int64_t* sums) {
  const auto first_from = [&](std::int64_t wanted) {
    return first_not<std::uint64_t>(0, splat.events.count, [&](std::uint64_t i) {
      return splat.bin_of(splat.events.t[i]) < wanted;
    });
  };
  for (std::uint64_t i = first_from(bin - 1), end = first_from(bin + 1); i < end && !is_cancelled();
       i += splat_block) {
    splat_events(splat, i, std::min<std::uint64_t>(splat_block, end - i), bin, sums);
  }
}

[[gnu::flatten]] void rectify_bin(const rectifier& shared, const double* plain,
                                  std::int64_t* sums) {
  const rectifier rule = shared;  // A copy, which the stores below cannot alias.
  const auto [width, height] = rule.mover.sensor;
  const bool is_usual = !rule.mover.rule.has_table() && rule.footprint != footprint::truncated;
  const auto own_pixels = static_cast<std::uint32_t>(width * height);
  std::int32_t listed[block_events + list_slack];
  for (std::uint32_t first = 0; first < own_pixels; first += block_events) {
    const std::size_t size = std::min<std::size_t>(block_events, own_pixels - first);
    std::size_t count = list_nonzero(plain, first, size, listed);
    if (is_usual) count = spread_inner_pixels(rule, plain, listed, count, sums);
    for (const std::int32_t from : std::span(listed, count)) {
      rule.move(from, plain[from],
                [sums](std::int32_t pixel, std::int64_t share) { sums[pixel] += share; });
    }
  }
}

}  // namespace

/// `add(bin, sums)` fills a plane of zeros.
template <class Add>
void splat_engine::make_bins(std::uint64_t bins, std::size_t pixels, std::uint64_t num_events,
                             dtype type, void* output, const Add& add) {
  constexpr std::uint64_t events_per_thread = 1 << 14;
  const unsigned threads = std::min<std::uint64_t>(
      shared_.threads_for(num_events + bins * pixels / 16, events_per_thread), bins);
  // Finishing a bin clears its plane, so the planes are all 0 between calls.
  const auto planes = planes_.reuse<std::int64_t>(threads * pixels, shared_.costs);
  if (planes.is_new) std::ranges::fill(planes.values, 0);
  const output_strip all{output, bins * pixels, type};
  std::atomic<std::uint64_t> next_bin = 0;
  shared_.pool.run(threads, threads, [&](std::size_t thread) {
    std::int64_t* const sums = planes.values.data() + thread * pixels;
    for (std::uint64_t bin = next_bin++; bin < bins && !is_cancelled(); bin = next_bin++) {
      add(bin, sums);
      write_floats(
          all.subrange(bin * pixels, pixels),
          [&](std::size_t done, const output_strip& out) { finish_shares(sums + done, out); });
    }
  });
}

void splat_engine::run(const splatter& splat, dtype type, void* output) {
  make_bins(splat.bins, splat.cells(), splat.events.count, type, output,
            [&](std::int64_t bin, std::int64_t* sums) { splat_bin(splat, bin, sums); });
}

void splat_engine::rectify(const rectifier& rule, const double* plain, std::uint64_t bins,
                           dtype type, void* output) {
  const std::uint64_t own_pixels =
      static_cast<std::uint64_t>(rule.mover.sensor.width) * rule.mover.sensor.height;
  make_bins(bins, rule.pixels(), 0, type, output, [&](std::uint64_t bin, std::int64_t* sums) {
    rectify_bin(rule, plain + bin * own_pixels, sums);
  });
}

}  // namespace densefold::detail::cpu
