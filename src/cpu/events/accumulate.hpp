#pragma once

#include <cstddef>
#include <span>

#include "core/backend.hpp"
#include "core/host_memory.hpp"
#include "cpu/events/band_sweep.hpp"
#include "cpu/events/count_cells.hpp"
#include "cpu/events/latest_cells.hpp"
#include "cpu/events/stager.hpp"
#include "cpu/events/weighted_cells.hpp"
#include "cpu/resources.hpp"

namespace densefold::detail::cpu {

/// Works in rounds. In each, the bands take the pieces that the round before staged, and the next
/// pieces are staged by whichever threads are free. That evens out a band with a hot pixel.
class accumulate_engine {
 public:
  explicit accumulate_engine(resources& shared) : shared_(shared) {}

  void begin(const accumulate_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result);

 private:
  const cell_store& begin_store();
  std::span<draft> assign_drafts(std::size_t side, std::uint64_t first, std::uint64_t count);
  std::span<draft> confirm(std::span<draft> drafts);

  resources& shared_;
  host_scratch cell_scratch_;
  host_scratch staging_scratch_;
  host_scratch draft_scratch_;
  host_scratch sweep_scratch_;
  count_cells counts_;
  weighted_cells weights_;
  latest_cells stamps_;

  accumulation job_;
  stager stager_;
  std::size_t piece_events_ = 0;
  std::size_t round_pieces_ = 0;
  std::int32_t* staging_ = nullptr;
  draft* drafts_ = nullptr;  ///< Two rounds' worth, used by turns.
  std::span<band_sweep> sweeps_;
};

}  // namespace densefold::detail::cpu
