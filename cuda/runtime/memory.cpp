#include "cuda/runtime/memory.hpp"

#include "core/fail.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/status.hpp"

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

}  // namespace

storage allocate(std::uint64_t size_bytes, memory_kind memory, int device) {
  std::optional<storage> made = try_allocate(size_bytes, memory, device);
  if (!made) throw_out_of_memory(size_bytes, memory);
  return std::move(*made);
}

std::optional<storage> try_allocate(std::uint64_t size_bytes, memory_kind memory, int device) {
  if (size_bytes == 0) return storage({nullptr, 0, memory}, nullptr);
  void* data = nullptr;
  const cudaError_t status = request(&data, size_bytes, memory);
  if (status == cudaSuccess) return storage({data, size_bytes, memory}, release, device);
  if (status != cudaErrorMemoryAllocation) throw_refusal(status, size_bytes, memory);
  dismiss(status);
  return std::nullopt;
}

void throw_out_of_memory(std::uint64_t size_bytes, memory_kind memory) {
  throw_refusal(cudaErrorMemoryAllocation, size_bytes, memory);
}

std::uint64_t free_device_bytes() {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "ask how much memory is free");
  return free_bytes;
}

void require_location(const void* data, memory_kind claimed, int device) {
  cudaPointerAttributes actual{};
  check(cudaPointerGetAttributes(&actual, data), "look up a pointer");
  const bool is_on_a_device = actual.type == cudaMemoryTypeDevice;
  const bool is_unknown = actual.type == cudaMemoryTypeUnregistered;
  if (is_resident(claimed) ? is_unknown : is_on_a_device) {
    fail<argument_error>("cuda: the data at ", data, " is said to be in ", to_string(claimed),
                         " memory, but is in ", is_on_a_device ? "device" : "host", " memory");
  }
  if (is_on_a_device && actual.device != device) {
    fail<argument_error>("cuda: the data at ", data, " is on device ", actual.device,
                         ", but the context uses device ", device, "; open \"cuda:", actual.device,
                         "\"");
  }
}

}  // namespace densefold::detail::cuda
