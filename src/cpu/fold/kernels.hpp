#pragma once

// The fold on one thread, with the best instruction set that the machine has.

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/buffer.hpp"
#include "cpu/fold/model.hpp"

namespace densefold::detail::cpu::fold {

/// Does `op`, which is one request of at least one chunk. Returns the hit.
std::uint64_t fold_one(const fold_model& model, const fold_operation& op, buffers found,
                       buffers outputs);

/// Some consecutive requests of a batch.
struct batch_part {
  std::span<const fold_request> requests;
  std::uint64_t* hits;               ///< Of these requests.
  std::span<const std::byte> found;  ///< Of the whole batch.
  std::span<std::byte> retained;     ///< From the batch's start to the end of these requests.
};

void fold_many(const fold_model& model, const batch_part& part);

/// The index of the highest set bit plus 1, or 0.
std::uint64_t find_bit_width(const std::byte* bits, std::uint64_t num_bits);

}  // namespace densefold::detail::cpu::fold
