#include "dispatch/memory_guard.hpp"

#include <algorithm>
#include <array>

namespace densefold::detail {

pending_work memory_guard::check(buffers list, std::vector<buffer>* located) {
  if (located != nullptr) located->assign(list.begin(), list.end());
  pending_work work = pending_work::none;
  if (!concerns(list)) return work;
  // Ordinary memory is waited for only if the context has been told of a stream, or follows one.
  const bool follows_a_stream = options_.cuda_stream || is_for_a_gpu_;
  struct checked {
    const std::byte* end;
    memory_kind label, memory;
  };
  std::array<checked, 4> last{};
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (list[i].size_bytes == 0) continue;
    // Samples that are cut from one array follow one another, so CUDA is asked only once.
    const auto recent = std::ranges::find_if(last, [&](const checked& each) {
      return each.end == list[i].data && !could_start_allocation(each.end) &&
             each.label == list[i].memory;
    });
    const memory_kind memory =
        recent != last.end() ? recent->memory
                             : locate_memory(list[i].data, list[i].memory, options_.cuda_device);
    last.at(i % last.size()) = {list[i].data + list[i].size_bytes, list[i].memory, memory};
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
