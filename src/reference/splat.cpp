#include <algorithm>

#include "base/cancellation.hpp"
#include "base/types.hpp"
#include "reference/engines.hpp"

namespace densefold::detail::reference {

void splat_engine::run(const splatter& splat, dtype type, void* output) {
  const splat_rule& op = splat.op;
  const std::span sums = filled<std::int64_t>(sums_, costs_, op.bins * op.pixels(), 0);
  for (std::uint64_t i = 0; i < splat.events.count; ++i) {
    if (i % 4096 == 0) throw_if_cancelled();
    const std::int64_t first = op.bin_of(splat.events.t[i]);
    for (std::int64_t bin = first; bin < std::min(first + 2, op.bins); ++bin) {
      splat.spread(splat.point_of(i), splat.weight_of(splat.events.t[i], splat.events.p[i], bin),
                   [&](std::int32_t pixel, std::int64_t share) {
                     sums[bin * op.pixels() + pixel] += share;
                   });
    }
  }
  visit_float_output(type, [&]<class Out>(Out) {
    std::ranges::transform(sums, static_cast<Out*>(output),
                           [](std::int64_t sum) { return finish_weighted<Out>(sum, splat_unit); });
  });
}

}  // namespace densefold::detail::reference
