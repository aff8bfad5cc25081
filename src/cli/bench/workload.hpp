#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "densefold/context.hpp"

namespace densefold::cli::bench {

/// A call, ready for one backend.
struct trial {
  std::function<void()> call;  ///< Owns the buffers, and borrows the context.
  std::vector<mutable_bytes_view> outputs;
};

/// An operation on one input.
struct workload {
  std::uint64_t size = 1;  ///< In events, chunks or calls.
  std::uint64_t input_bytes = 0;
  /// Puts the input, and room for the output, in that memory. It computes nothing yet.
  std::function<trial(context& ctx, memory_kind memory)> place{};
  float tolerance = 0;  ///< As for `scene::agrees`.
  /// What the reference backend puts in each output.
  std::vector<std::vector<std::byte>> expected{};

  std::uint64_t output_bytes() const {
    std::uint64_t total = 0;
    for (const std::vector<std::byte>& each : expected) total += each.size();
    return total;
  }
};

}  // namespace densefold::cli::bench
