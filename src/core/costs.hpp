#pragma once

#include "core/buffer.hpp"
#include "densefold/report.hpp"

namespace densefold::detail {

inline void add_to(copy_tally& total, const copy_tally& more) {
  total.copies += more.copies;
  total.bytes += more.bytes;
}

inline void add_to(call_costs& total, const call_costs& more) {
  add_to(total.to_device, more.to_device);
  add_to(total.to_host, more.to_host);
  total.allocations += more.allocations;
  total.scratch_bytes += more.scratch_bytes;
  total.launches += more.launches;
  total.waits += more.waits;
}

/// For a copy that a GPU made while the host waited, and that first had to wait if its source is
/// pageable.
inline void count_blocking_copy(call_costs& costs, const buffer& from, const buffer& to) {
  costs.waits += is_pageable(from.memory) ? 2 : 1;
  if (from.memory != memory_kind::device) add_to(costs.to_device, {1, from.size_bytes});
  if (to.memory != memory_kind::device) add_to(costs.to_host, {1, from.size_bytes});
}

}  // namespace densefold::detail
