#pragma once

#include <functional>

#include "densefold/events/table.hpp"
#include "io/read/tables/stored_records.hpp"

namespace densefold::detail {

/// Has threads convert records straight into `events`, which must be empty, with the capacity for
/// all. It loads none if threads would not pay, and stops somewhere before a flaw: the source then
/// takes over, and words the message. `on_round` may be empty.
void load_records(const stored_records& records, unsigned threads,
                  const std::function<void()>& on_round, events::table& events);

}  // namespace densefold::detail
