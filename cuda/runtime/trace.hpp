#pragma once

namespace densefold::detail::cuda {

/// Marks the time until its destruction as a range in the NVTX domain "densefold", for profilers
/// such as Nsight Systems. Ranges nest, and each must end on the thread that began it. Without a
/// profiler it does next to nothing, and it never starts CUDA.
class trace_range {
 public:
  explicit trace_range(const char* name) noexcept;
  trace_range(const trace_range&) = delete;
  trace_range& operator=(const trace_range&) = delete;
  ~trace_range();
};

}  // namespace densefold::detail::cuda
