// Must not compile. If it is allowed to, nvcc makes the result a constant.

#include <bit>

__host__ __device__ int lowest_bit(unsigned bits) { return std::countr_zero(bits); }

__global__ void find_lowest_bit(unsigned* bits) { *bits = lowest_bit(*bits); }
