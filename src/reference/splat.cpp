#include <algorithm>

#include "base/cancellation.hpp"
#include "base/types.hpp"
#include "reference/engines.hpp"

namespace densefold::detail::reference {

namespace {

void write_shares(std::span<const std::int64_t> sums, dtype type, void* output) {
  visit_float_output(type, [&]<class Out>(Out) {
    std::ranges::transform(sums, static_cast<Out*>(output),
                           [](std::int64_t sum) { return finish_weighted<Out>(sum, splat_unit); });
  });
}

}  // namespace

void splat_engine::run(const splatter& splat, dtype type, void* output) {
  const std::span sums = filled<std::int64_t>(sums_, costs_, splat.bins * splat.cells(), 0);
  for (std::uint64_t i = 0; i < splat.events.count; ++i) {
    if (i % 4096 == 0) throw_if_cancelled();
    const std::int64_t first = splat.bin_of(splat.events.t[i]);
    const std::uint32_t own_plane = splat.first_cell_of(splat.events.p[i]);
    for (std::int64_t bin = first; bin < std::min(first + 2, splat.bins); ++bin) {
      splat.spread(splat.point_of(i), splat.weight_of(splat.events.t[i], splat.events.p[i], bin),
                   [&](std::int32_t pixel, std::int64_t share) {
                     sums[bin * splat.cells() + own_plane + pixel] += share;
                   });
    }
  }
  write_shares(sums, type, output);
}

void splat_engine::rectify(const rectifier& rule, const double* plain, std::uint64_t bins,
                           dtype type, void* output) {
  const std::span sums = filled<std::int64_t>(sums_, costs_, bins * rule.pixels(), 0);
  const std::uint32_t own_pixels = rule.mover.sensor.width * rule.mover.sensor.height;
  for (std::uint64_t bin = 0; bin < bins; ++bin) {
    for (std::uint32_t from = 0; from < own_pixels; ++from) {
      rule.move(from, *plain++, [&](std::int32_t pixel, std::int64_t share) {
        sums[bin * rule.pixels() + pixel] += share;
      });
    }
  }
  write_shares(sums, type, output);
}

}  // namespace densefold::detail::reference
