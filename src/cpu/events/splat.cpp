#include "cpu/events/splat.hpp"

#include <algorithm>
#include <atomic>

#include "core/visit_dtype.hpp"

namespace densefold::detail::cpu {
namespace {

/// `splat` is a copy, which the stores cannot alias.
void splat_bin(const splatter splat, std::int64_t bin, std::span<std::int64_t> sums) {
  const auto first_from = [&](std::int64_t wanted) {
    return first_not<std::uint64_t>(0, splat.events.count, [&](std::uint64_t i) {
      return splat.op.bin_of(splat.events.t[i]) < wanted;
    });
  };
  std::ranges::fill(sums, 0);
  for (std::uint64_t i = first_from(bin - 1), end = first_from(bin + 1); i < end; ++i) {
    splat(i, bin, [sums](std::int32_t pixel, std::int64_t weight) { sums[pixel] += weight; });
  }
}

}  // namespace

void splat_worker::run(const splat_operation& op, buffers arguments, const input& in, outcome&) {
  constexpr std::uint64_t events_per_thread = 1 << 14;
  splatter splat = splatter_of(op, arguments);
  splat.events = reader_of(in);
  const std::size_t pixels = op.pixels();
  const std::uint64_t work = splat.events.count + op.bins * pixels / 16;
  const unsigned threads =
      std::min<std::int64_t>(shared_.threads_for(work, events_per_thread), op.bins);
  auto* planes = planes_.reserve<std::int64_t>(threads * pixels, shared_.costs);
  std::atomic<std::int64_t> next_bin = 0;
  shared_.pool.run(threads, threads, [&](std::size_t thread) {
    const std::span sums(planes + thread * pixels, pixels);
    for (std::int64_t bin = next_bin++; bin < op.bins; bin = next_bin++) {
      splat_bin(splat, bin, sums);
      visit_float_output(op.output_type, [&]<class Out>(Out) {
        std::ranges::transform(
            sums, &arguments[splat_operation::output].as<Out>()[bin * pixels],
            [](std::int64_t sum) { return finish_weighted<Out>(sum, splat_unit); });
      });
    }
  });
}

}  // namespace densefold::detail::cpu
