#pragma once

#include <cstdint>
#include <span>

#include "core/backends.hpp"
#include "core/event_math.hpp"
#include "core/host_memory.hpp"

namespace densefold::detail::reference {

/// One event at a time, into an int64 for every cell of every output.
class accumulate_engine {
 public:
  explicit accumulate_engine(backend_settings& settings) : costs_(settings.costs) {}

  void begin(const accumulate_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result);

 private:
  void add(const checked_event& event, std::size_t slice_index);
  template <class Out>
  void write_output();

  call_costs& costs_;
  host_scratch scratch_;
  accumulate_operation op_;
  std::span<const slice> slices_;
  buffer output_;
  std::span<std::int64_t> cells_;
  event_clock clock_;
  event_tally tally_;
  event_fault fault_;
  std::uint64_t events_seen_ = 0;
  std::size_t first_open_slice_ = 0;
};

}  // namespace densefold::detail::reference
