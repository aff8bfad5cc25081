#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/host_memory.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/operations/event_math.hpp"

namespace densefold::detail::reference {

/// One event at a time, into an int64 for every cell of every output.
class accumulate_engine {
 public:
  explicit accumulate_engine(backend_settings& settings) : costs_(settings.costs) {}

  void begin(const accumulate_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result);

  void step(const open_step& next, outcome& result);
  void step(const take_step& next, outcome& result);
  void step(const close_step& next, outcome& result);
  void step(const tick_step& next, outcome& result);

 private:
  template <class Format>
  event_reader decode(const buffer& words);
  stream_position take(std::int64_t until);
  void add_to_slices(const checked_event& event, std::int64_t key);
  void add(const checked_event& event, std::uint64_t slice_index);
  void close_oldest();

  const slice& slice_at(std::uint64_t k) const { return slices_[k % slices_.size()]; }
  /// There is a plane more than there are slices, for what one slice leaves to the next.
  std::span<std::int64_t> plane(std::uint64_t k) const {
    return cells_.subspan(k % (slices_.size() + 1) * op_.values(), op_.values());
  }

  call_costs& costs_;
  host_scratch scratch_;
  accumulate_operation op_;
  pixel_mover mover_;
  std::vector<slice> slices_;
  buffer output_;
  std::span<std::int64_t> cells_;
  std::uint64_t num_opened_ = 0;
  std::uint64_t num_closed_ = 0;

  evt_state words_;
  std::vector<plain_event> decoded_;
  event_reader lent_;
  std::uint64_t next_lent_ = 0;

  bool has_started_ = false;
  event_clock clock_;
  event_tally tally_;
  event_fault fault_;
  std::uint64_t num_taken_ = 0;
};

}  // namespace densefold::detail::reference
