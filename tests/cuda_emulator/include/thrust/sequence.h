/// A stand-in with Thrust's signatures, for only the uses that the backend makes of it.
#pragma once

#include <thrust/system/cuda/execution_policy.h>

#include <numeric>

namespace thrust {

template <class value>
void sequence(const cuda::nosync_policy& policy, value* first, value* last) {
  if (first == last) return;
  policy.emulate(+[](value* from, value* to) { std::iota(from, to, value{0}); }, first, last);
}

}  // namespace thrust
