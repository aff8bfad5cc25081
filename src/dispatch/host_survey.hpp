#pragma once

#include "base/thread_pool.hpp"
#include "dispatch/backend.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {

/// The survey of events that the host can read: an engine for any backend that is given them.
class host_survey {
 public:
  host_survey() = default;
  template <class Resources>
  explicit host_survey(Resources& shared) : threads_(shared.pool) {}

  void begin(const survey_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result) const;

 private:
  /// The largest of `floor` and the first `size` values.
  std::int64_t max_of_all(const field_reader& values, std::uint64_t size, std::int64_t floor) const;
  void look_at_coordinates(const event_reader& events);
  void look_at_all_times(const event_reader& events);
  void look_at_last_times(const event_reader& events);

  thread_pool threads_;
  survey_operation op_;
  survey_result result_;
  event_clock clock_;
  bool started_ = false;
  bool faulted_ = false;
};

}  // namespace densefold::detail
