#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "base/host_memory.hpp"
#include "cpu/events/event_run.hpp"
#include "cpu/resources.hpp"

namespace densefold::detail::cpu {

/// A shorter way for sums that outlast their slice, when there are far more events than cells. Each
/// thread adds a run of the slice's events to a plane of its own, and the planes are merged as the
/// slice closes.
class time_shares {
 public:
  explicit time_shares(resources& shared) : shared_(shared) {}

  /// For `weighted` and `net`; otherwise as `slice_runs::try_job`.
  std::optional<event_tally> try_job(const accumulation& job, const event_reader& events,
                                     unsigned num_threads, std::size_t piece_events);

 private:
  /// More planes than this would not stay in the cache.
  static constexpr unsigned max_threads = 4;

  template <class Store>
  std::optional<event_tally> run(const accumulation& job, const event_reader& events,
                                 unsigned num_threads, std::size_t piece_events);

  resources& shared_;
  std::array<host_scratch, max_threads> planes_;
};

}  // namespace densefold::detail::cpu
