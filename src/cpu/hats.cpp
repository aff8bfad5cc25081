#include <algorithm>

#include "base/cancellation.hpp"
#include "base/types.hpp"
#include "cpu/engines.hpp"

namespace densefold::detail::cpu {
namespace {

/// A link is an event's number among those that one thread has taken, counted from 1.
struct patch_group {
  std::uint32_t size;
  std::uint32_t newest;
};

struct linked_event {
  std::int64_t time_us;
  std::uint32_t previous;
  std::uint16_t x, y;
};

/// More than the number of events that are ever within `max_age_us` of one another.
std::uint64_t ring_size_for(const event_reader& events, std::int64_t max_age_us) {
  // Any 2n consecutive events include n that start at a multiple of n, so only those are checked.
  std::uint64_t run = 256;
  for (std::uint64_t first = 0; first + run <= events.count;) {
    const bool is_brief = events.t[first + run - 1] - events.t[first] <= max_age_us;
    first = is_brief ? 0 : first + run;
    run *= is_brief ? 2 : 1;
  }
  return 2 * run;
}

struct hats_job {
  hats_rule op;
  pixel_mover mover;
  event_reader events;
  patch_sum* sums;
  patch_group* groups;

  void pair_events(unsigned thread, unsigned num_threads, std::span<linked_event> ring) const {
    constexpr std::uint32_t groups_together = 16;  // So that threads share few cache lines.
    const std::size_t wrap = ring.size() - 1;
    const double unit = op.unit();
    constexpr std::uint64_t work_between_checks = 1 << 22;
    std::uint64_t work = 0;
    std::uint32_t count = 0;
    for (std::uint64_t i = 0; i < events.count; ++i) {
      const grouped_event own = op.event_at(mover, events, i);
      if (own.group == no_cell || own.group / groups_together % num_threads != thread) continue;
      patch_group& group = groups[own.group];
      ring[++count & wrap] = {own.time_us, group.newest, own.x, own.y};
      group = {group.size + 1, count};
      // An event has no more pairs than its group has events, or than the ring holds.
      work += std::min<std::size_t>(group.size, wrap);
      if (work > work_between_checks) {
        if (is_cancelled()) return;
        work = 0;
      }
      for (std::uint32_t link = count; link != 0 && count - link <= wrap;) {
        const linked_event& earlier = ring[link & wrap];
        if (own.time_us - earlier.time_us > op.max_age_us) break;
        op.pair(own, {earlier.time_us, own.group, earlier.x, earlier.y}, unit,
                [this](std::uint64_t place, std::int64_t weight) { sums[place].add(weight); });
        link = earlier.previous;
      }
    }
  }
};

}  // namespace

void hats_engine::run(const hats_rule& op, const pixel_mover& mover, const event_reader& events,
                      dtype type, void* output) {
  constexpr std::uint64_t events_per_thread = 1 << 13;
  const std::uint64_t size = op.values();
  const hats_job job{op, mover, events, sums_.reserve<patch_sum>(size, shared_.costs),
                     groups_.reserve<patch_group>(op.groups(), shared_.costs)};
  std::fill_n(job.sums, size, patch_sum{});
  std::fill_n(job.groups, op.groups(), patch_group{});

  const unsigned threads = shared_.threads_for(job.events.count, events_per_thread);
  const std::uint64_t ring_size = ring_size_for(job.events, op.max_age_us);
  auto* rings = rings_.reserve<linked_event>(threads * ring_size, shared_.costs);
  shared_.pool.run(threads, threads, [&](std::size_t thread) {
    job.pair_events(thread, threads, {rings + thread * ring_size, ring_size});
  });

  visit_float_output(type, [&]<class Out>(Out) {
    Out* out = static_cast<Out*>(output);
    const double unit = op.unit();
    const patch_sum* sum = job.sums;
    for (const patch_group& group : std::span(job.groups, op.groups())) {
      for (std::uint64_t i = 0; i < op.patch_values(); ++i) {
        *out++ = finish_patch<Out>(*sum++, unit, group.size);
      }
    }
  });
}

}  // namespace densefold::detail::cpu
