#pragma once

// Two shortcuts for a whole array, which need no bands. Each thread takes a *segment* of
// consecutive events all the way to their cells.

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/accumulate/cells.hpp"
#include "cpu/resources.hpp"

namespace densefold::detail::cpu {

struct event_segment;

/// For counts in many slices, which are independent of one another. A thread takes a segment of
/// whole slices, from their events to their outputs.
class parallel_slices {
 public:
  explicit parallel_slices(resources& shared) : shared_(shared) {}

  /// Tries to do the whole job; `events` must be all of its events. Returns nothing, and leaves the
  /// output unspecified, if the job does not divide evenly among the threads or a segment is
  /// invalid.
  std::optional<event_tally> try_job(const accumulation& job, const event_reader& events,
                                     unsigned num_threads, std::size_t chunk_events);

 private:
  std::span<event_segment> divide(const accumulation& job, const event_reader& events,
                                  unsigned num_threads);

  resources& shared_;
  host_scratch scratch_;
};

/// For sums that outlast their slice, when there are far more events than cells. Each thread adds a
/// segment of the slice's events to a private plane, and the planes are merged as the slice closes.
class private_planes {
 public:
  explicit private_planes(resources& shared) : shared_(shared) {}

  /// For `weighted` and `net`; otherwise as `parallel_slices::try_job`.
  std::optional<event_tally> try_job(const accumulation& job, const event_reader& events,
                                     unsigned num_threads, std::size_t chunk_events);

 private:
  /// More planes than this would not stay in the cache.
  static constexpr unsigned max_threads = 4;

  template <class Store>
  std::optional<event_tally> run(const accumulation& job, const event_reader& events,
                                 unsigned num_threads, std::size_t chunk_events);

  resources& shared_;
  std::array<host_scratch, max_threads> planes_;
};

}  // namespace densefold::detail::cpu
