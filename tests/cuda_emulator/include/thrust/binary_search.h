/// A stand-in with Thrust's signatures, for only the uses that the backend makes of it.
#pragma once

#include <thrust/system/cuda/execution_policy.h>

#include <algorithm>
#include <cstddef>

namespace thrust {

/// Only the form that searches for many values. The form for one allocates and waits.
template <class item, class input, class index>
index* lower_bound(const cuda::nosync_policy& policy, const item* first, const item* last,
                   input first_wanted, input last_wanted, index* results) {
  const auto search = [](const item* from, const item* to, input wanted, std::ptrdiff_t searches,
                         index* found) {
    for (std::ptrdiff_t i = 0; i < searches; ++i) {
      found[i] = static_cast<index>(std::lower_bound(from, to, wanted[i]) - from);
    }
  };
  const std::ptrdiff_t count = last_wanted - first_wanted;
  if (count != 0) policy.emulate(+search, first, last, first_wanted, count, results);
  return results + count;
}

}  // namespace thrust
