#pragma once

#include <functional>

#include "densefold/events/table.hpp"
#include "io/read/tables/stored_records.hpp"

namespace densefold::detail {

/// Converts records in parallel straight into `events`, which must be empty and have the capacity
/// for all. It loads none if threads would not help. It stops somewhere before a bad value: the
/// source then takes over, and reports it. `on_round` may be empty.
void load_records(const stored_records& records, unsigned threads,
                  const std::function<void()>& on_round, events::table& events);

}  // namespace densefold::detail
