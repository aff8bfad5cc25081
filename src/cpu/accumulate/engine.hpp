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

/// With all slices known, each band goes through them at its own pace. A stream is stepped.
class accumulate_engine {
 public:
  explicit accumulate_engine(resources& shared)
      : shared_(shared),
        feed_(shared),
        stream_(shared, feed_, stores_),
        runs_(shared),
        shares_(shared) {}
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
  std::optional<event_tally> try_runs(const event_reader& events);

  resources& shared_;
  piece_feed feed_;
  cell_stores stores_;
  stream_steps stream_;
  slice_runs runs_;
  time_shares shares_;
  host_scratch sweep_scratch_;

  accumulation job_;
  std::span<band_sweep> sweeps_;
  std::optional<event_tally> tally_of_runs_;  ///< If they did the whole job.
};

}  // namespace densefold::detail::cpu
