// What filters of whole arrays and of chunks share.
#pragma once

#include <cstdint>
#include <string_view>

#include "densefold/events/filter.hpp"
#include "dispatch/dispatcher.hpp"
#include "dispatch/job/intake.hpp"
#include "dispatch/operations/filter.hpp"

namespace densefold::detail {

inline constexpr std::string_view filter_call = "filter";
inline constexpr std::uint64_t table_event_bytes = 13;

event_rules rules_of(const events::filter_options& options);

/// Checks the options, and lowers them to an operation.
filter_operation filter_operation_for(const events::filter_options& options);

events::sensor_size sensor_after(const events::filter_options& options);

/// The first `size` events of `room`.
events::view readable(const events::mutable_view& room, std::uint64_t size);

/// Lays out four columns of `size` events in `memory`, with the types of an `events::table`.
events::mutable_view table_in(storage& memory, std::uint64_t size);

/// Checks the events as far as `op` needs, and returns how many it kept.
std::uint64_t filter_array(dispatcher& dispatch, filter_operation op,
                           const events::filter_options& options, events::view events,
                           const events::mutable_view& out);

struct chunk_filter_access {
  /// What the rules have made of the events so far. Only a noise filter keeps this up.
  static const intake& seen_by(const events::chunk_filter& filter);
  /// Promises, before the first push, that all pushes go to one backend.
  static void keep_to_one_backend(events::chunk_filter& filter);
};

}  // namespace densefold::detail
