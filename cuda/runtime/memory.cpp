#include "cuda/runtime/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "base/errors.hpp"
#include "cuda/runtime/driver.hpp"

namespace densefold::detail::cuda {
namespace {

void release(mutable_bytes_view bytes, std::int64_t device) noexcept {
  if (is_forked()) return;
  const device_scope scope(static_cast<int>(device));
  dismiss(bytes.memory == memory_kind::pinned ? cudaFreeHost(bytes.data) : cudaFree(bytes.data));
}

cudaError_t request(void** data, std::uint64_t size_bytes, memory_kind memory) {
  if (memory == memory_kind::pinned) return cudaMallocHost(data, size_bytes);
  if (memory == memory_kind::managed) return cudaMallocManaged(data, size_bytes);
  return cudaMalloc(data, size_bytes);
}

[[noreturn]] void throw_refusal(cudaError_t status, std::uint64_t size_bytes, memory_kind memory) {
  throw_failure(status,
                concat("allocate ", size_bytes, " bytes of ", to_string(memory), " memory"));
}

/// What Linux could give out, the page cache included.
std::uint64_t available_host_bytes() {
  std::ifstream lines("/proc/meminfo");
  for (std::string word; lines >> word;) {
    if (std::uint64_t kib = 0; word == "MemAvailable:" && lines >> kib) return kib << 10;
  }
  return 0;
}

}  // namespace

std::optional<storage> try_allocate(std::uint64_t size_bytes, memory_kind memory, int device) {
  if (size_bytes == 0) return storage({nullptr, 0, memory}, nullptr);
  void* data = nullptr;
  if (!was_granted(request(&data, size_bytes, memory), size_bytes, memory)) return std::nullopt;
  return storage({data, size_bytes, memory}, release, device);
}

void throw_out_of_memory(std::uint64_t size_bytes, memory_kind memory) {
  throw_refusal(cudaErrorMemoryAllocation, size_bytes, memory);
}

bool was_granted(cudaError_t status, std::uint64_t size_bytes, memory_kind memory) {
  if (status != cudaSuccess && status != cudaErrorMemoryAllocation) {
    throw_refusal(status, size_bytes, memory);
  }
  dismiss(status);
  return status == cudaSuccess;
}

device_capacity capacity_of(int device) {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "ask how much memory is free");
  if (attribute_of(device, cudaDevAttrIntegrated) == 0) return {free_bytes, total_bytes};
  // CUDA counts the page cache as taken, so reading a large file would leave nothing free.
  return {std::clamp<std::uint64_t>(available_host_bytes(), free_bytes, total_bytes), total_bytes};
}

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

// A prefetch to the host would only make one more copy. Withdrawing the read-mostly advice leaves a
// single copy, at the preferred location.
void release_from_device(const buffer& range) {
  advise(range, cudaMemAdviseSetPreferredLocation);
  advise(range, cudaMemAdviseUnsetReadMostly);
  advise(range, cudaMemAdviseUnsetPreferredLocation);
}

}  // namespace densefold::detail::cuda
