#pragma once

#include "base/thread_pool.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail {

/// The earliest and the latest repaired time of events that the host can read. If they hold a
/// fault, these may be any values.
event_summary survey_times(const event_reader& events, const event_rules& rules,
                           const thread_pool& threads);

/// The survey of events that the host can read: an engine for any backend that is given them.
class host_survey {
 public:
  host_survey() = default;
  template <class Resources>
  explicit host_survey(Resources& shared) : threads_(shared.pool) {}

  void run(const survey_operation& op, buffers arguments, const input& in, outcome&) const;

 private:
  thread_pool threads_;
};

}  // namespace densefold::detail
