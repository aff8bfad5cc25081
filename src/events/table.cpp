#include "densefold/events/table.hpp"

#include <algorithm>
#include <numeric>

#include "events/event_input.hpp"

namespace densefold::events {
namespace {

template <class T>
std::vector<T> reordered(const std::vector<T>& values, const std::vector<std::size_t>& order) {
  std::vector<T> result(values.size());
  std::ranges::transform(order, result.begin(), [&](std::size_t i) { return values[i]; });
  return result;
}

}  // namespace

void sort_by_time(table& events) {
  detail::require_equal_sizes(events.t.size(), events.x.size(), events.y.size(), events.p.size());
  if (std::ranges::is_sorted(events.t)) return;
  std::vector<std::size_t> order(events.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return events.t[a] < events.t[b]; });
  events = {reordered(events.t, order), reordered(events.x, order), reordered(events.y, order),
            reordered(events.p, order)};
}

stored copy_to(context& ctx, const view& events, memory_kind memory) {
  const densefold::detail::event_input source("copy_to", events);
  const densefold::detail::input& in = source.get();
  stored copy;
  for (std::size_t i = 0; i < in.parts.size(); ++i) {
    copy.parts_[i] = ctx.allocate(in.parts[i].size_bytes, memory);
    ctx.copy({in.parts[i].data, in.parts[i].size_bytes, events.memory}, copy.parts_[i].bytes());
  }
  const auto moved = [&](const densefold::detail::field& field) {
    if (field.stride == 0) return column{};
    const auto* part = static_cast<const std::byte*>(copy.parts_[field.part].data());
    return column{part + field.offset, field.type, field.stride};
  };
  copy.view_ = {moved(in.events.t), moved(in.events.x), moved(in.events.y),
                moved(in.events.p), events.size,        memory};
  return copy;
}

}  // namespace densefold::events
