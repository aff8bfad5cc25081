#include "cpu/noise_filter.hpp"

#include <algorithm>

#include "cpu/accumulate/input.hpp"

namespace densefold::detail::cpu {
namespace {

/// The events of one thread, with a plane that is laid out as a history.
template <class Stamp>
struct noise_run {
  const filter_operation& op;
  const event_reader& events;
  Stamp* plane;
  std::uint64_t stamp_at_0;  ///< Added to a time, modulo 2^64, it gives its stamp.

  /// Filters events [begin, end), after their halo.
  void filter(std::uint64_t begin, std::uint64_t end, bool* passes) const {
    std::uint64_t first = first_not<std::uint64_t>(0, begin, [&](std::uint64_t i) {
      return latest_cell(events.t[i]) <= op.stale_cell(events.t[begin]);
    });
    column_block source;
    bool unwanted[block_events];
    for (std::size_t size = 0; first < end; first += size) {
      size = std::min<std::uint64_t>(block_events, (first < begin ? begin : end) - first);
      const plain_columns block = source.load(events, op.sensor, first, size);
      bool* const own = first < begin ? unwanted : passes + first;
      if (op.noise_filter == noise_filter::denoise) {
        filter_block<true>(block, size, own);
      } else {
        filter_block<false>(block, size, own);
      }
      for (std::size_t i = 0; i < size && block.t[i] < op.all_active_until_us; ++i) {
        own[i] = op.noise_filter == noise_filter::denoise;
      }
    }
  }

  /// What it says of an event outside the sensor does not matter.
  template <bool Denoises>
  void filter_block(const plain_columns& block, std::size_t size, bool* __restrict passes) const {
    constexpr std::size_t lead = 24;
    const auto width = static_cast<std::uint32_t>(op.sensor.width);
    const auto height = static_cast<std::uint32_t>(op.sensor.height);
    const std::ptrdiff_t row = op.history_place(0, 0);
    const auto border = static_cast<std::uint32_t>(op.history_place(width, 0));
    const auto reach = static_cast<Stamp>(op.reach_us);
    std::uint32_t places[block_events + lead];
    Stamp stamps[block_events];
    // An event outside the sensor writes 0 to the border.
    for (std::size_t i = 0; i < size; ++i) {
      const auto inside = -(std::uint32_t{block.x[i] < width} & std::uint32_t{block.y[i] < height});
      const auto place = static_cast<std::uint32_t>(op.history_place(block.x[i], block.y[i]));
      places[i] = (place & inside) | (border & ~inside);
      stamps[i] = static_cast<Stamp>(stamp_at_0 + block.t[i]) & -static_cast<Stamp>(inside & 1);
    }
    std::fill_n(places + size, lead, border);
    Stamp* __restrict const latest = plane;
    for (std::size_t i = 0; i < size; ++i) {
      Stamp* const own = latest + places[i];
      const Stamp* const soon = latest + places[i + lead];
      __builtin_prefetch(soon, 1);
      // A narrow stamp is never below the reach.
      const Stamp stale = stamps[i] - (sizeof(Stamp) == 4 ? reach : std::min(stamps[i], reach));
      Stamp newest = *own;
      if constexpr (Denoises) {
        __builtin_prefetch(soon - row);
        __builtin_prefetch(soon + row);
        newest = std::max(std::max(own[-1], own[1]), std::max(own[-row], own[row]));
      }
      passes[i] = (newest > stale) == Denoises;
      *own = stamps[i];
    }
  }
};

/// Keeps stamps of 32 bits in the first half of the history, so that they take half of the cache.
/// Its last word has the stamp of time 0. When the stamps run out, all are moved back.
void filter_with_narrow_history(const filter_operation& op, const event_reader& events,
                                std::span<std::uint64_t> history, bool* passes) {
  const std::span plane(reinterpret_cast<std::uint32_t*>(history.data()), history.size());
  std::uint64_t& stamp_at_0 = history.back();
  const auto stamp_of = [&](std::uint64_t i) { return stamp_at_0 + events.t[i]; };
  const std::uint64_t least_stamp = op.reach_us + 1;
  if (!op.continues) {
    std::ranges::fill(plane, 0);
    stamp_at_0 = least_stamp - events.t[0];
  }
  for (std::uint64_t first = 0, end = 0; first < events.count; first = end) {
    if (stamp_of(first) > UINT32_MAX) {
      const std::uint64_t step = stamp_of(first) - least_stamp;
      for (std::uint32_t& stamp : plane) stamp -= std::min<std::uint64_t>(stamp, step);
      stamp_at_0 -= step;
    }
    end = first_not(first + 1, events.count,
                    [&](std::uint64_t i) { return stamp_of(i) <= UINT32_MAX; });
    const event_reader part = events.subrange(first, end);
    noise_run<std::uint32_t>{op, part, plane.data(), stamp_at_0}.filter(0, part.count,
                                                                        passes + first);
  }
}

}  // namespace

std::uint32_t* noise_engine::narrow_planes(std::uint64_t size, std::uint64_t reach_us,
                                           std::uint64_t span_us, std::uint64_t& first_stamp) {
  const auto [planes, is_new] = narrow_.reuse<std::uint32_t>(size, shared_.costs);
  if (is_new || last_stamp_ + reach_us + span_us >= UINT32_MAX) {
    std::ranges::fill(planes, 0);
    last_stamp_ = 0;
  }
  first_stamp = last_stamp_ + reach_us + 1;
  last_stamp_ = first_stamp + span_us;
  return planes.data();
}

const bool* noise_engine::run(const filter_operation& op, const event_reader& events,
                              std::span<std::uint64_t> history) {
  constexpr std::uint64_t events_per_thread = 1 << 16;
  const std::uint64_t size = events.count;
  bool* const passes = passes_.reserve<bool>(size, shared_.costs);
  if (!history.empty() && op.is_history_private && op.reach_us <= INT32_MAX) {
    filter_with_narrow_history(op, events, history, passes);
    return passes;
  }
  if (!history.empty()) {
    if (!op.continues) std::ranges::fill(history, 0);
    noise_run<std::uint64_t>{op, events, history.data(), latest_cell(0)}.filter(0, size, passes);
    return passes;
  }

  const unsigned threads = shared_.threads_for(size, events_per_thread);
  const std::uint64_t plane_size = op.history_size();
  const auto share = [&]<class Stamp>(Stamp* planes, std::uint64_t stamp_at_0) {
    shared_.pool.run(threads, threads, [&](std::size_t i) {
      Stamp* const plane = planes + i * plane_size;
      if constexpr (sizeof(Stamp) == 8) std::fill_n(plane, plane_size, 0);
      noise_run<Stamp>{op, events, plane, stamp_at_0}.filter(size * i / threads,
                                                             size * (i + 1) / threads, passes);
    });
  };
  const std::uint64_t first_us = events.t[0];
  const std::uint64_t span_us = events.t[size - 1] - first_us;
  if (span_us < UINT32_MAX && op.reach_us + span_us < UINT32_MAX) {
    std::uint64_t first_stamp = 0;
    std::uint32_t* const planes =
        narrow_planes(threads * plane_size, op.reach_us, span_us, first_stamp);
    share(planes, first_stamp - first_us);
  } else {
    share(wide_.reserve<std::uint64_t>(threads * plane_size, shared_.costs), latest_cell(0));
  }
  return passes;
}

}  // namespace densefold::detail::cpu
