#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/accumulate/cells.hpp"
#include "cpu/accumulate/feed.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cpu {

/// Accumulates a stream, step by step (dispatch/operations/stream_step.hpp). All bands take each
/// step together. A step with little to do stays on the calling thread.
class stream_engine {
 public:
  stream_engine(resources& shared, event_feed& feed, cell_stores& stores)
      : shared_(shared), feed_(feed), stores_(stores) {}

  void begin(const accumulation& job);
  void push(const input& in);

  void step(const open_step& next, outcome& result);
  void step(const take_step& next, outcome& result);
  void step(const close_step& next, outcome& result);
  void step(const tick_step& next, outcome& result);

 private:
  void add_until(band_state& mine, std::uint64_t end_index) const;
  unsigned threads_for_a_slice() const;
  template <class Action>
  void for_each_band(unsigned num_threads, const Action& action);
  template <class Runner>
  void with_bands(unsigned num_threads, const Runner& run);

  resources& shared_;
  event_feed& feed_;
  cell_stores& stores_;
  host_scratch slice_scratch_;
  host_scratch band_scratch_;

  accumulation job_;
  std::span<slice> slices_;
  std::span<band_state> bands_;
  const cell_store* store_ = nullptr;
  std::uint64_t num_opened_ = 0;
  std::uint64_t num_closed_ = 0;
  std::uint64_t num_taken_ = 0;
  unsigned input_threads_ = 1;
  unsigned band_threads_ = 1;  ///< How many of `input_threads_` accumulate.
};

}  // namespace densefold::detail::cpu
