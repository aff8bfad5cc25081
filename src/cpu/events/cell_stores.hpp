#pragma once

#include "cpu/events/count_cells.hpp"
#include "cpu/events/latest_cells.hpp"
#include "cpu/events/weighted_cells.hpp"

namespace densefold::detail::cpu {

/// A store for each accumulator, sharing one scratch.
class cell_stores {
 public:
  /// The job's first slice, if it has any, must be known.
  const cell_store& begin(const accumulation& job, call_costs& costs) {
    if (job.op.accumulator == accumulator::weighted) {
      weights_.begin(job, scratch_, costs);
      return weights_;
    }
    if (job.op.accumulator == accumulator::latest) {
      stamps_.begin(job, scratch_, costs);
      return stamps_;
    }
    counts_.begin(job);
    return counts_;
  }

 private:
  host_scratch scratch_;
  count_cells counts_;
  weighted_cells weights_;
  latest_cells stamps_;
};

}  // namespace densefold::detail::cpu
