#pragma once

#include <array>
#include <optional>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/accumulate/cells.hpp"
#include "cpu/resources.hpp"

namespace densefold::detail::cpu {

/// Two ways to divide a whole array that is in order, which need no bands. Each thread takes a
/// *run* of consecutive events all the way to their cells.
class shortcuts {
 public:
  explicit shortcuts(resources& shared) : shared_(shared) {}

  /// As `host_kernels::try_shortcut`.
  std::optional<sample_report> try_job(const job_operation& job, const job_data& data,
                                       const slice_grid& grid, const event_reader& events,
                                       unsigned num_threads);

 private:
  struct run;
  /// More planes than this would not stay in the cache.
  static constexpr unsigned max_planes = 4;

  /// Where the runs of slice k start. The events that are in no slice go with a neighbouring one.
  std::uint64_t start_of(std::size_t k) const;

  /// For counts in many slices, which are independent of one another. A run has whole slices.
  std::optional<sample_report> count_by_slices(unsigned num_threads);
  void count(run& mine) const;

  /// For sums that outlast their slice, when there are far more events than cells. Each thread adds
  /// a run of the slice's events to a private plane, and the planes are merged as the slice closes.
  template <class Store>
  sample_report sum_in_private_planes(unsigned num_threads);

  resources& shared_;
  host_scratch slice_scratch_;
  host_scratch placement_scratch_;
  host_scratch run_scratch_;
  std::array<host_scratch, max_planes> planes_;

  accumulation job_;
  event_reader events_;
  std::span<placement> placements_;
};

}  // namespace densefold::detail::cpu
