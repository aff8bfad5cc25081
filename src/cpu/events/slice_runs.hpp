#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/backend.hpp"
#include "core/host_memory.hpp"
#include "cpu/events/cell_store.hpp"
#include "cpu/events/stager.hpp"
#include "cpu/resources.hpp"

namespace densefold::detail::cpu {

/// A shorter way for counts in many slices, which owe nothing to one another. The slices are cut
/// into *runs*, and any free thread takes a run from its events to its outputs. So there are no
/// bands to select and no rounds to wait for.
///
/// A run's events are found by bisection, and it starts with a clock of its own. That is checked
/// afterwards: it is right unless time is out of order just where two runs meet, or has jumped.
class slice_runs {
 public:
  explicit slice_runs(resources& shared) : shared_(shared) {}

  /// Does the whole job, of which these are all the events. Returns false, with the output
  /// unspecified, if it does not divide evenly among the threads, or the check fails.
  bool try_job(const accumulation& job, const event_reader& events, unsigned num_threads,
               std::size_t piece_events);

  const event_tally& tally() const { return tally_; }

 private:
  struct alignas(64) run {
    std::size_t first_slice = 0;
    std::size_t end_slice = 0;
    std::uint64_t first_event = 0;
    std::uint64_t end_event = 0;
    event_tally tally{};
    bool is_right = false;
  };

  std::uint64_t count_before(std::int64_t threshold) const;
  std::span<run> divide(unsigned num_threads);
  void take(run& mine, std::span<std::int32_t> staging) const;
  bool is_followed_in_order(const run& done, std::int64_t latest_us) const;

  resources& shared_;
  host_scratch run_scratch_;
  host_scratch staging_scratch_;
  accumulation job_;
  event_reader events_;
  event_tally tally_;
};

}  // namespace densefold::detail::cpu
