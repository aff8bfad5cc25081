#pragma once

// Moving the pages of managed memory. None of this can change a result, only the time it takes.
// CUDA widens each range to whole pages.

#include <cstdint>

#include "cuda/runtime/stream.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

std::uint64_t page_bytes();

/// Whether managed memory may exceed the device's own, and can be prefetched. If not, the host also
/// must not touch it while any kernel runs.
bool can_oversubscribe(int device);

void prefetch_to_device(const buffer& range, int device, const stream& on);
void prefetch_to_host(const buffer& range, const stream& on);

/// From now on the device is given copies of the pages, which the host keeps too. Such a page
/// leaves the device without crossing the bus again.
void advise_read_mostly(const buffer& range);

/// Drops those copies, and the advice. It does not wait for the kernels that read them.
void release_from_device(const buffer& range);

}  // namespace densefold::detail::cuda
