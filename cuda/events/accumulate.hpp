#pragma once

#include "core/backend.hpp"
#include "cuda/events/feed.hpp"
#include "cuda/events/plane_ring.hpp"
#include "cuda/runtime/gpu.hpp"

namespace densefold::detail::cuda {

/// Four kernels for each chunk, and one at the end. The host waits between chunks only if there
/// are more outputs than planes.
class accumulate_engine {
 public:
  explicit accumulate_engine(gpu& device) : device_(device), feed_(device), planes_(device) {}

  void begin(const accumulate_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result);

 private:
  void add_chunk(const event_chunk& chunk);

  gpu& device_;
  event_feed feed_;
  plane_ring planes_;
  accumulate_operation op_;
  bool knows_of_fault_ = false;
};

}  // namespace densefold::detail::cuda
