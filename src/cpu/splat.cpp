#include <algorithm>
#include <atomic>

#include "base/cancellation.hpp"
#include "cpu/engines.hpp"
#include "cpu/prefetch.hpp"
#include "dispatch/event_columns.hpp"

namespace densefold::detail::cpu {
namespace {

constexpr std::size_t splat_block = 256;

/// Neither the map nor the sums fit in the cache. So each gets a loop that does little else, which
/// keeps many loads in flight.
[[gnu::flatten]] void splat_events(const splatter& shared, std::uint64_t first, std::size_t size,
                                   std::int64_t bin, std::int64_t* sums) {
  constexpr std::size_t lead = 8;
  const splatter splat = shared;  // A copy, which the stores below cannot alias.
  splatter::point points[splat_block];
  if (splat.map != nullptr) {
    std::uint16_t x[splat_block];
    std::uint16_t y[splat_block];
    read_coordinates(splat.events.x, first, size, x);
    read_coordinates(splat.events.y, first, size, y);
    for (std::size_t i = 0; i < size; ++i) points[i] = splat.mapped(x[i], y[i]);
  } else {
    for (std::size_t i = 0; i < size; ++i) points[i] = splat.point_of(first + i);
  }

  std::int64_t t[splat_block];
  std::int64_t p[splat_block];
  read_integers(splat.events.t, first, size, t);
  read_integers(splat.events.p, first, size, p);
  const std::int64_t width = splat.op.sensor.width;
  for (std::size_t i = 0; i < size; ++i) {
    const splatter::point soon = points[std::min(i + lead, size - 1)];
    if (splat.is_near(soon) && !splat.op.remap.has_table()) {
      const std::int64_t pixel =
          static_cast<std::int64_t>(soon.y) * width + static_cast<std::int64_t>(soon.x);
      prefetch_for_write(sums, pixel);
      prefetch_for_write(sums, pixel + width);
    }
    splat.spread(points[i], splat.weight_of(t[i], p[i], bin),
                 [sums](std::int32_t pixel, std::int64_t share) { sums[pixel] += share; });
  }
}

void splat_bin(const splatter& splat, std::int64_t bin, std::span<std::int64_t> sums) {
  const auto first_from = [&](std::int64_t wanted) {
    return first_not<std::uint64_t>(0, splat.events.count, [&](std::uint64_t i) {
      return splat.op.bin_of(splat.events.t[i]) < wanted;
    });
  };
  std::ranges::fill(sums, 0);
  for (std::uint64_t i = first_from(bin - 1), end = first_from(bin + 1); i < end && !is_cancelled();
       i += splat_block) {
    splat_events(splat, i, std::min<std::uint64_t>(splat_block, end - i), bin, sums.data());
  }
}

}  // namespace

void splat_engine::run(const splatter& splat, dtype type, void* output) {
  constexpr std::uint64_t events_per_thread = 1 << 14;
  const splat_rule& op = splat.op;
  const std::size_t pixels = op.pixels();
  const std::uint64_t work = splat.events.count + op.bins * pixels / 16;
  const unsigned threads =
      std::min<std::int64_t>(shared_.threads_for(work, events_per_thread), op.bins);
  auto* planes = planes_.reserve<std::int64_t>(threads * pixels, shared_.costs);
  std::atomic<std::int64_t> next_bin = 0;
  shared_.pool.run(threads, threads, [&](std::size_t thread) {
    const std::span sums(planes + thread * pixels, pixels);
    for (std::int64_t bin = next_bin++; bin < op.bins && !is_cancelled(); bin = next_bin++) {
      splat_bin(splat, bin, sums);
      visit_float_output(type, [&]<class Out>(Out) {
        std::ranges::transform(
            sums, static_cast<Out*>(output) + bin * pixels,
            [](std::int64_t sum) { return finish_weighted<Out>(sum, splat_unit); });
      });
    }
  });
}

}  // namespace densefold::detail::cpu
