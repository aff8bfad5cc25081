#pragma once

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
}

}  // namespace densefold::detail
