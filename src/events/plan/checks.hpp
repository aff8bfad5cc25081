#pragma once

// Checks that whole arrays and streams share: a plan's limits, the caller's tensors, and faults.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.hpp"
#include "base/tensor.hpp"
#include "densefold/tensor.hpp"
#include "dispatch/dispatcher.hpp"

namespace densefold::detail {

[[noreturn]] void throw_too_many_windows(std::string_view call, std::uint64_t count,
                                         std::uint64_t limit);

inline void check_window_count(std::string_view call, std::uint64_t count, std::uint64_t limit) {
  if (count > limit) throw_too_many_windows(call, count, limit);
}

/// What a finisher starts from is held to the limit on outputs too.
inline void check_cells_size(const dispatcher& dispatch, std::string_view call,
                             const job_operation& job) {
  if (!job.has_finisher()) return;
  dispatch.check_output_size(
      call, job.slices_each() * job.cells.values() * size_of(job.cells.output_type));
}

inline buffer buffer_of(const mutable_tensor_view& out) {
  return to_write(out.data, out.size_bytes(), out.memory);
}

inline void check_address(std::string_view call, std::string_view whose,
                          const tensor_view& values) {
  const auto address = reinterpret_cast<std::uintptr_t>(values.data);
  if (address != 0 && address % size_of(values.dtype) == 0) return;
  fail<argument_error>(during(call), "the ", whose, " address is null, or not aligned for ",
                       to_string(values.dtype));
}

inline void check_output(std::string_view call, const mutable_tensor_view& out,
                         const extents& shape, dtype type) {
  if (out.shape != shape) {
    fail<argument_error>(during(call), "the output's shape is ", to_string(out.shape),
                         "; expected ", to_string(shape));
  }
  if (out.dtype != type) {
    fail<argument_error>(during(call), "the output is ", to_string(out.dtype),
                         ", but the options ask for ", to_string(type));
  }
  if (shape.num_elements() > 0) check_address(call, "output's", out);
}

/// Throws the error that explains a backend's fault, and the ways out.
[[noreturn]] void throw_fault(std::string_view call, events::sensor_size sensor,
                              const event_rules& rules, const event_fault& fault);

/// Counts the events that are in no output, given each output's placement, in any order.
class coverage {
 public:
  void reset() {
    pending_.clear();
    reached_ = num_uncovered_ = 0;
  }

  void add(const placement& next) {
    if (next.first <= reached_) {
      reached_ = std::max(reached_, next.end);
      return;
    }
    pending_.emplace_back(next.first, next.end);
    std::ranges::push_heap(pending_, std::greater{});
  }

  /// Says that no output still to be added has an event below `rank`.
  void settle(std::uint64_t rank) {
    for (; !pending_.empty() && pending_.front().first <= rank; pending_.pop_back()) {
      std::ranges::pop_heap(pending_, std::greater{});
      skip_to(pending_.back().first);
      reached_ = std::max(reached_, pending_.back().second);
    }
    skip_to(rank);
  }

  std::uint64_t num_uncovered() const { return num_uncovered_; }

 private:
  void skip_to(std::uint64_t rank) {
    if (rank > reached_) num_uncovered_ += rank - std::exchange(reached_, rank);
  }

  std::vector<std::pair<std::uint64_t, std::uint64_t>> pending_;
  std::uint64_t reached_ = 0;
  std::uint64_t num_uncovered_ = 0;
};

}  // namespace densefold::detail
