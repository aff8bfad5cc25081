#include "reference/ordered.hpp"

#include <algorithm>
#include <utility>

#include "base/cancellation.hpp"
#include "base/types.hpp"

namespace densefold::detail::reference {

template <class T>
std::span<T> ordered_worker::filled(host_scratch& scratch, std::uint64_t size, T value) {
  const std::span values(scratch.reserve<T>(size, costs_), size);
  std::ranges::fill(values, value);
  return values;
}

void ordered_worker::run(const splat_operation& op, buffers arguments, const input& in, outcome&) {
  splatter splat = splatter_of(op, arguments);
  splat.events = reader_of(in);
  const std::span sums = filled<std::int64_t>(cells_, op.bins * op.pixels(), 0);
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
  visit_float_output(op.output_type, [&]<class Out>(Out) {
    std::ranges::transform(sums, arguments[splat_operation::output].as<Out>().begin(),
                           [](std::int64_t sum) { return finish_weighted<Out>(sum, splat_unit); });
  });
}

void ordered_worker::run(const patch_operation& op, buffers arguments, const input& in, outcome&) {
  const pixel_mover mover = mover_of(op, arguments);
  const event_reader events = reader_of(in);
  const std::span sums = filled<patch_sum>(cells_, op.groups() * op.patch_values(), {});
  const double unit = op.unit();
  const std::span sizes = filled<std::uint32_t>(counts_, op.groups(), 0);
  // The latest event of each group, and for each event the one before it in its group.
  const std::span links = filled<std::int32_t>(links_, op.groups() + events.count, -1);
  const std::span latest = links.first(op.groups());
  const std::span previous = links.subspan(op.groups());
  for (std::int32_t i = 0; i < std::ssize(previous); ++i) {
    throw_if_cancelled();
    const grouped_event own = op.event_at(mover, events, i);
    if (own.group == no_cell) continue;
    ++sizes[own.group];
    previous[i] = std::exchange(latest[own.group], i);
    for (std::int32_t j = i; j >= 0 && own.time_us - events.t[j] <= op.max_age_us;
         j = previous[j]) {
      op.pair(own, op.event_at(mover, events, j), unit,
              [&](std::uint64_t place, std::int64_t weight) { sums[place].add(weight); });
    }
  }
  visit_float_output(op.output_type, [&]<class Out>(Out) {
    const std::span out = arguments[patch_operation::output].as<Out>();
    for (std::size_t i = 0; i < sums.size(); ++i) {
      out[i] = finish_patch<Out>(sums[i], unit, sizes[i / op.patch_values()]);
    }
  });
}

void ordered_worker::run(const filter_operation& op, buffers arguments, const input& in,
                         outcome& result) {
  const pixel_mover mover = mover_of(op, arguments);
  const event_reader events = reader_of(in);
  const auto out = event_writer::of(op.output, arguments.subspan(filter_operation::first_part));
  const std::span is_liked = filled<bool>(counts_, events.count, true);
  if (op.noise_filter != noise_filter::none) {
    const std::int64_t width = op.sensor.width;
    const std::span latest = filled<std::int64_t>(cells_, width * op.sensor.height, INT64_MIN);
    for (std::uint64_t i = 0; i < events.count; ++i) {
      const std::int64_t t = events.t[i];
      if (!is_inside(op.sensor, events.x[i], events.y[i])) continue;
      is_liked[i] = op.passes_noise_filter(
          t, events.x[i], events.y[i],
          [&](std::int64_t x, std::int64_t y) { return latest[y * width + x] > t - op.reach_us; });
      latest[events.y[i] * width + events.x[i]] = t;
    }
  }
  for (std::uint64_t n = op.first; n < events.count; ++n) {
    const std::uint64_t i = op.reverses ? events.count - 1 - (n - op.first) : n;
    plain_event event{events.t[i], events.x[i], events.y[i], events.p[i]};
    result.tally.outside_sensor += is_inside(op.sensor, event.x, event.y) ? 0 : 1;
    if (op.apply(mover, event) && is_liked[i]) out.set(result.num_kept++, event);
  }
}

}  // namespace densefold::detail::reference
