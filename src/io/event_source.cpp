#include "io/event_source.hpp"

#include "io/table_columns.hpp"

namespace densefold::detail {

std::optional<time_bounds> event_source::skim() {
  std::vector<events::trigger> triggers;
  const std::span<const std::int64_t> times = table_columns(next_events(&triggers, 0)).t;
  if (times.empty() && triggers.empty()) return std::nullopt;
  time_bounds bounds;
  for (const std::int64_t t : times) bounds.include({t, t});
  for (const events::trigger& edge : triggers) bounds.include({edge.t, edge.t});
  return bounds;
}

}  // namespace densefold::detail
