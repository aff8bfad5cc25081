#pragma once

#ifdef __CUDACC__
#define DENSEFOLD_HOST_DEVICE __host__ __device__
#else
#define DENSEFOLD_HOST_DEVICE
#endif
