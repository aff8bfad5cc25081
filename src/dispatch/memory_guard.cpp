#include "dispatch/memory_guard.hpp"

#include <algorithm>

namespace densefold::detail {

pending_work memory_guard::check(buffers list, std::vector<buffer>* located) {
  if (located != nullptr) located->assign(list.begin(), list.end());
  pending_work work = pending_work::none;
  if (!concerns(list)) return work;
  // Ordinary memory is waited for only if the context has been told of a stream, or follows one.
  const bool follows_a_stream = options_.cuda_stream || is_for_a_gpu_;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (list[i].size_bytes == 0) continue;
    const memory_kind memory = locate_memory(list[i].data, list[i].memory, options_.cuda_device);
    if (located != nullptr) (*located)[i].memory = memory;
    if (memory == memory_kind::managed) {
      work = pending_work::managed_access;
    } else if (memory == memory_kind::pinned || (is_pageable(memory) && follows_a_stream)) {
      work = std::max(work, pending_work::callers_stream);
    }
  }
  return work;
}

void memory_guard::wait_for(pending_work work) {
  if (work == pending_work::none) return;
  if (wait_for_caller(options_, work == pending_work::managed_access)) ++costs_.waits;
}

}  // namespace densefold::detail
