#include <cub/block/block_reduce.cuh>

#include "cuda/bitmap/kernels.hpp"
#include "cuda/bitmap/segment.cuh"

namespace densefold::detail::cuda {
namespace {

constexpr unsigned words_per_thread = 16;
constexpr unsigned words_per_block = words_per_thread * block_threads;

__global__ void __launch_bounds__(block_threads)
    find_highest_bit_kernel(const std::uint64_t* words, std::uint64_t num_bits,
                            std::uint64_t* length) {
  using block_reduce = cub::BlockReduce<std::uint64_t, block_threads>;
  __shared__ block_reduce::TempStorage storage;
  const std::uint64_t first = std::uint64_t{blockIdx.x} * words_per_block + threadIdx.x;
  std::uint64_t longest = 0;
#pragma unroll
  for (unsigned i = 0; i < words_per_thread; ++i) {
    const std::uint64_t index = first + i * block_threads;
    const std::uint64_t bit = index * word_bits;
    const std::uint64_t word = bit < num_bits ? words[index] & low_bits(num_bits - bit) : 0;
    if (word != 0) longest = bit + bit_length(word);
  }
  longest = block_reduce(storage).Reduce(longest, maximum{});
  if (threadIdx.x == 0) atomicMax(as_atomic(length), longest);
}

}  // namespace

void find_highest_bit(gpu& device, const std::uint64_t* words, std::uint64_t num_bits,
                      std::uint64_t* length) {
  launch(device, find_highest_bit_kernel,
         divide_up(num_bits, std::uint64_t{words_per_block} * word_bits), words, num_bits, length);
}

const void* smallest_kernel() { return reinterpret_cast<const void*>(find_highest_bit_kernel); }

}  // namespace densefold::detail::cuda
