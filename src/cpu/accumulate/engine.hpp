#pragma once

#include <optional>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/accumulate/cells.hpp"
#include "cpu/accumulate/feed.hpp"
#include "cpu/accumulate/segments.hpp"
#include "cpu/resources.hpp"
#include "cpu/stream.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cpu {

/// Runs an `accumulate_operation`. If all slices are known, each band goes through them at its own
/// pace, unless one of the shortcuts in segments.hpp applies. A stream goes to the `stream_engine`.
class accumulate_engine {
 public:
  explicit accumulate_engine(resources& shared)
      : shared_(shared),
        feed_(shared),
        stream_(shared, feed_, stores_),
        parallel_slices_(shared),
        private_planes_(shared) {}
  accumulate_engine(const accumulate_engine&) = delete;
  accumulate_engine& operator=(const accumulate_engine&) = delete;

  void begin(const accumulate_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result);

  template <class Step>
  void step(const Step& next, outcome& result) {
    stream_.step(next, result);
    result.tally.saturated = stores_.saturated();
  }

 private:
  void touch_output(unsigned num_threads);
  std::optional<event_tally> try_segments(const event_reader& events);

  resources& shared_;
  event_feed feed_;
  cell_stores stores_;
  stream_engine stream_;
  parallel_slices parallel_slices_;
  private_planes private_planes_;
  host_scratch band_scratch_;

  accumulation job_;
  std::span<band_accumulator> bands_;
  std::optional<event_tally> segment_tally_;  ///< Set if a shortcut did the whole job.
};

}  // namespace densefold::detail::cpu
