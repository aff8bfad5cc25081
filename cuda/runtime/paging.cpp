#include "cuda/runtime/paging.hpp"

#include <unistd.h>

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/status.hpp"

namespace densefold::detail::cuda {
namespace {

// CUDA 13 names a processor by a struct, where CUDA 12 has a device's number or `cudaCpuDeviceId`.
#if CUDART_VERSION >= 13000
cudaMemLocation location_of(int processor) {
  if (processor == cudaCpuDeviceId) return {cudaMemLocationTypeHost, 0};
  return {cudaMemLocationTypeDevice, processor};
}

cudaError_t queue_prefetch(const buffer& range, int processor, cudaStream_t on) {
  return cudaMemPrefetchAsync(range.data, range.size_bytes, location_of(processor), 0, on);
}
#else
int location_of(int processor) { return processor; }

cudaError_t queue_prefetch(const buffer& range, int processor, cudaStream_t on) {
  return cudaMemPrefetchAsync(range.data, range.size_bytes, processor, on);
}
#endif

void prefetch(const buffer& range, int processor, const stream& on) {
  if (range.size_bytes == 0) return;
  check(queue_prefetch(range, processor, on.get()), "prefetch managed memory");
}

void advise(const buffer& range, cudaMemoryAdvise advice) {
  if (range.size_bytes == 0) return;
  check(cudaMemAdvise(range.data, range.size_bytes, advice, location_of(cudaCpuDeviceId)),
        "advise on managed memory");
}

}  // namespace

std::uint64_t page_bytes() { return static_cast<std::uint64_t>(getpagesize()); }

bool can_oversubscribe(int device) {
  return attribute_of(device, cudaDevAttrConcurrentManagedAccess) != 0;
}

void prefetch_to_device(const buffer& range, int device, const stream& on) {
  prefetch(range, device, on);
}

void prefetch_to_host(const buffer& range, const stream& on) {
  prefetch(range, cudaCpuDeviceId, on);
}

void advise_read_mostly(const buffer& range) { advise(range, cudaMemAdviseSetReadMostly); }

// A prefetch to the host would only make one more copy. Withdrawing the advice leaves a single one,
// at the preferred location.
void release_from_device(const buffer& range) {
  advise(range, cudaMemAdviseSetPreferredLocation);
  advise(range, cudaMemAdviseUnsetReadMostly);
  advise(range, cudaMemAdviseUnsetPreferredLocation);
}

}  // namespace densefold::detail::cuda
