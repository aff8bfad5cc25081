#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/events/event_run.hpp"
#include "cpu/resources.hpp"

namespace densefold::detail::cpu {

/// A shorter way for counts in many slices, which owe nothing to one another. Any free thread takes
/// a run of whole slices from its events to its outputs.
class slice_runs {
 public:
  explicit slice_runs(resources& shared) : shared_(shared) {}

  /// Does the whole job, of which these are all the events. Gives no tally, and leaves the output
  /// unspecified, if it does not divide evenly among the threads, or a run is not right.
  std::optional<event_tally> try_job(const accumulation& job, const event_reader& events,
                                     unsigned num_threads, std::size_t piece_events);

 private:
  std::span<event_run> divide(const accumulation& job, const event_reader& events,
                              unsigned num_threads);

  resources& shared_;
  host_scratch scratch_;
};

}  // namespace densefold::detail::cpu
