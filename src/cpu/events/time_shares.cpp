#include "cpu/events/time_shares.hpp"

#include "cpu/events/net_cells.hpp"
#include "cpu/events/weighted_cells.hpp"

namespace densefold::detail::cpu {

std::optional<event_tally> time_shares::try_job(const accumulation& job, const event_reader& events,
                                                unsigned num_threads, std::size_t piece_events) {
  const std::uint64_t merged_cells = job.slices.size() * num_threads * job.op.cells();
  if (job.slices.empty() || num_threads > max_threads || merged_cells > 2 * events.count) {
    return std::nullopt;
  }
  if (job.op.accumulator == accumulator::net)
    return run<net_cells>(job, events, num_threads, piece_events);
  if (!weighted_cells::packs(job.op)) return std::nullopt;
  return run<weighted_cells>(job, events, num_threads, piece_events);
}

template <class Store>
std::optional<event_tally> time_shares::run(const accumulation& job, const event_reader& events,
                                            unsigned num_threads, std::size_t piece_events) {
  const std::uint32_t num_cells = job.op.cells();
  std::array<Store, max_threads> stores;
  for (unsigned i = 0; i < num_threads; ++i) stores[i].begin(job, planes_[i], shared_.costs);
  shared_.pool.run(num_threads, num_threads, [&](std::size_t i) {
    band_state all{band::of(0, 1, num_cells)};
    stores[i].open(all, 0);
  });

  event_tally tally;
  for (std::size_t k = 0; k < job.slices.size(); ++k) {
    const std::uint64_t first = event_run::start_of(job, events, k);
    const std::uint64_t size = event_run::start_of(job, events, k + 1) - first;
    const unsigned sharers = size > num_cells / 8 ? num_threads : 1;
    std::array<event_run, max_threads> runs;
    shared_.pool.run(sharers, sharers, [&](std::size_t i) {
      band_state all{band::of(0, 1, num_cells)};
      std::uint64_t outside_windows = 0;
      runs[i] = {k, k + 1, first + size * i / sharers, first + size * (i + 1) / sharers};
      runs[i].take(job, events, piece_events, [&](const piece& next) {
        const std::size_t begin = next.count_before(job.op.axis, job.slices[k].begin);
        const std::size_t end = next.count_before(job.op.axis, job.slices[k].end);
        stores[i].add_own(all, k, next, begin, end);
        outside_windows += next.size - (end - begin);
      });
      runs[i].tally.outside_windows = outside_windows;
    });
    for (const event_run& each : std::span(runs).first(sharers)) {
      if (!each.is_right) return std::nullopt;
      add_to(tally, each.tally);
    }

    // Bands so small that merging leaves them in the cache for closing.
    shared_.pool.run(num_threads, max_bands, [&](std::size_t part) {
      band_state mine{band::of(part, max_bands, num_cells)};
      for (unsigned i = 1; i < sharers; ++i) stores[0].absorb(mine, stores[i]);
      stores[0].close(mine, k);
    });
  }
  return tally;
}

}  // namespace densefold::detail::cpu
