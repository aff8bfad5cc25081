#pragma once

// The fold on one thread.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/fold/model.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cpu::fold {

/// Some consecutive requests of a batch.
struct batch_part {
  std::span<const fold_request> requests;
  std::uint64_t* hits;               ///< Of these requests.
  std::span<const std::byte> found;  ///< Of the whole batch.
  std::span<std::byte> retained;     ///< From the batch's start to the end of these requests.
};

/// The same for prompts. `found` and `servable` are of the whole batch.
struct prompts_part {
  std::span<const prompt_request> requests;
  std::uint64_t* hits;
  std::uint64_t chunk_tokens;
  std::span<const std::byte> found;
  std::span<std::byte> servable;
};

/// The arrays are in the order of `bitmap::layout`.
struct kernel_table {
  /// Does `op`, which is one request of at least one chunk, and returns the hit.
  using request_kernel = std::uint64_t (*)(const fold_model& model, const fold_operation& op,
                                           buffers found, buffers outputs);

  std::array<request_kernel, 3> one;
  request_kernel separate_rows;
  std::array<void (*)(const fold_model& model, const batch_part& part), 3> batch;
  std::array<void (*)(const fold_model& model, const prompts_part& part), 3> prompts;
  /// The index of the highest set bit plus 1, or 0.
  std::uint64_t (*bit_width)(const std::byte* bits, std::uint64_t num_bits);
};

/// For the best instruction set that the machine has.
kernel_table best_kernels();

}  // namespace densefold::detail::cpu::fold
