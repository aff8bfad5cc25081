#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/accumulate/cells.hpp"
#include "cpu/resources.hpp"

namespace densefold::detail::cpu {

struct event_run;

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
