#pragma once

#include "cpu/events/count_cells.hpp"
#include "cpu/events/latest_cells.hpp"
#include "cpu/events/net_cells.hpp"
#include "cpu/events/recent_cells.hpp"
#include "cpu/events/weighted_cells.hpp"

namespace densefold::detail::cpu {

/// A store for each accumulator, sharing one scratch.
class cell_stores {
 public:
  /// The job's first slice, if it has any, must be known.
  const cell_store& begin(const accumulation& job, call_costs& costs) {
    const auto begun = [&](auto& store) -> const cell_store& {
      store.begin(job, scratch_, costs);
      return store;
    };
    counts_.begin(job);
    switch (job.op.accumulator) {
      case accumulator::weighted: return begun(weights_);
      case accumulator::latest: return begun(stamps_);
      case accumulator::recent: return begun(recents_);
      case accumulator::net: return begun(nets_);
      case accumulator::count: break;
    }
    return counts_;
  }

  /// Of the job, if it counts.
  std::uint64_t saturated() const { return counts_.saturated(); }

 private:
  host_scratch scratch_;
  count_cells counts_;
  weighted_cells weights_;
  latest_cells stamps_;
  recent_cells recents_;
  net_cells nets_;
};

}  // namespace densefold::detail::cpu
