#pragma once

// For code that both the host and a GPU run. It calls `portable::min` and its like, since nvcc
// cannot compile the host's standard library for a device.

#ifdef __CUDACC__

#include <cuda/std/limits>
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#elif __has_include(<cuda/std/__algorithm_>)
#include <cuda/std/__algorithm_>  // Its name before CCCL 3.2.
#else
#include <cuda/std/array>  // Earlier still, min and max came with this.
#endif

#define DENSEFOLD_HOST_DEVICE __host__ __device__
/// Before such a template, whose arguments may have methods that only one side can run.
#define DENSEFOLD_CALLS_EITHER_SIDE _Pragma("nv_exec_check_disable")
namespace densefold::detail {
namespace portable = ::cuda::std;
}

#else

#include <algorithm>
#include <limits>

#define DENSEFOLD_HOST_DEVICE
#define DENSEFOLD_CALLS_EITHER_SIDE
namespace densefold::detail {
namespace portable = ::std;
}

#endif
