#pragma once

// How a cell becomes a value of the output. The type is chosen in the kernel, where all threads
// take the same branch, since there are too many to compile each kernel for each.

#include <cstdint>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/runtime/kernel.cuh"

namespace densefold::detail::cuda {

template <class Out>
__device__ __forceinline__ void store_as(void* output, std::uint64_t i, Out value) {
  static_cast<Out*>(output)[i] = value;
}

__device__ __forceinline__ void store_real(dtype type, void* output, std::uint64_t i,
                                           double value) {
  if (type == dtype::float32) return store_as(output, i, to_output<float>(value));
  if (type == dtype::float64) return store_as(output, i, value);
  store_as(output, i, to_output<float16>(value));
}

__device__ inline double weight_in(const segment_pass& pass, const planned_slice& own,
                                   std::uint64_t cell) {
  return finish_weighted<double>(
      static_cast<std::int64_t>(cell),
      own.is_splat || pass.has_splats || pass.job.has_map ? splat_unit : own.span);
}

/// Writes the output of one slice, a cell at a time.
class slice_writer {
 public:
  /// `k` is the slice's number in the pass.
  __device__ slice_writer(const segment_pass& pass, std::uint64_t segment, std::uint64_t k)
      : pass_(pass),
        rule_(pass.job.cells),
        own_(pass.planned[segment * pass.num_slices + k]),
        sample_(pass.place_of(segment).sample) {
    const segment_place at = pass.place_of(segment);
    const std::uint64_t slices = pass.job.slices_each();
    const std::uint64_t slot = (pass.first_slice + k) % slices;
    if (pass.job.finish.finisher == finisher::stack_polarities) {
      first_ = pass.output_of(at, slot * rule_.pixels());
      first_on_ = pass.output_of(at, (slices + slot) * rule_.pixels());
    } else {
      first_ = pass.output_of(at, slot * rule_.values());
    }
  }

  /// For `recent`, `cell` is the place in the slice's array.
  template <accumulator Kind>
  __device__ __forceinline__ void write(std::uint64_t cell, std::uint64_t value) const {
    const std::uint64_t i = first_ + cell;
    if constexpr (Kind == accumulator::count) {
      write_count(cell, value);
    } else if constexpr (Kind == accumulator::net) {
      const auto sum = static_cast<std::int32_t>(own_.exists ? value : 0);
      store_as(pass_.output, i, finish_net(sum, rule_.wraps, rule_.cutoff));
    } else {
      store_real(rule_.output_type, pass_.output, i, own_.exists ? real_of<Kind>(value) : 0);
    }
  }

 private:
  template <accumulator Kind>
  __device__ __forceinline__ double real_of(std::uint64_t value) const {
    if constexpr (Kind == accumulator::weighted) {
      return value == 0 ? 0 : weight_in(pass_, own_, value);
    } else if constexpr (Kind == accumulator::latest) {
      return value == 0 ? 0 : finish_latest<double>(time_in(value), own_.edges, rule_.tau_us);
    } else {
      return log(recency(value == 0 ? INT64_MIN : time_in(value), own_.edges));
    }
  }

  __device__ __forceinline__ void write_count(std::uint64_t cell, std::uint64_t count) const {
    if (pass_.job.finish.finisher == finisher::stack_polarities) {
      const std::uint64_t i =
          cell < rule_.pixels() ? first_ + cell : first_on_ + cell - rule_.pixels();
      const auto kept = finish_count<std::uint8_t>(count, rule_);
      return store_as(pass_.output, i, portable::min(kept, pass_.job.finish.cutoff));
    }
    const auto write_as = [&]<class Out>(Out) {
      if (const std::uint64_t excess = excess_count<Out>(count, rule_); excess > 0) {
        atomicAdd(as_atomic(pass_.findings[sample_].tally + tallied::saturated), excess);
      }
      store_as(pass_.output, first_ + cell, finish_count<Out>(count, rule_));
    };
    // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
    switch (rule_.output_type) {
      case dtype::int8: return write_as(std::int8_t{});
      case dtype::int16: return write_as(std::int16_t{});
      case dtype::int32: return write_as(std::int32_t{});
      case dtype::int64:
      case dtype::uint64: return write_as(std::int64_t{});
      case dtype::uint16: return write_as(std::uint16_t{});
      case dtype::uint32: return write_as(std::uint32_t{});
      case dtype::float16: return write_as(float16{});
      case dtype::float32: return write_as(float{});
      case dtype::float64: return write_as(double{});
      default: return write_as(std::uint8_t{});
    }
    // NOLINTEND(bugprone-branch-clone)
  }

  const segment_pass& pass_;
  const accumulate_rule& rule_;
  const planned_slice& own_;
  std::uint64_t sample_;
  std::uint64_t first_ = 0;
  std::uint64_t first_on_ = 0;  ///< Of the ON plane, if polarities are stacked apart.
};

}  // namespace densefold::detail::cuda
