#pragma once

#include "base/host_memory.hpp"
#include "dispatch/backend.hpp"
#include "dispatch/backends.hpp"

namespace densefold::detail::reference {

/// The operations on events that are already in order, an event at a time.
class ordered_worker {
 public:
  explicit ordered_worker(backend_settings& settings) : costs_(settings.costs) {}

  void run(const splat_operation& op, buffers arguments, const input& in, outcome&);
  void run(const patch_operation& op, buffers arguments, const input& in, outcome&);
  void run(const filter_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  template <class T>
  std::span<T> filled(host_scratch& scratch, std::uint64_t size, T value);

  call_costs& costs_;
  host_scratch cells_;
  host_scratch counts_;
  host_scratch links_;
};

}  // namespace densefold::detail::reference
