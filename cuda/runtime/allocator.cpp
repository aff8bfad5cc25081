#include "cuda/runtime/allocator.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "base/errors.hpp"
#include "base/host_memory.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/paging.hpp"

namespace densefold::detail::cuda {
namespace {

/// Pinned memory is taken from every program on the host.
constexpr std::uint64_t max_idle_pinned_bytes = std::uint64_t{1} << 30;

/// What the tag of a storage from the caller's allocator points to.
struct borrowed_memory {
  std::shared_ptr<device_allocator> lender;
  void* cuda_stream;
  int device;

  static void give_back(mutable_bytes_view bytes, std::int64_t tag) noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::unique_ptr<borrowed_memory> loan(reinterpret_cast<borrowed_memory*>(tag));
    if (is_forked()) return;
    const device_scope scope(loan->device);
    loan->lender->deallocate(bytes.data, bytes.size, loan->cuda_stream);
  }
};

}  // namespace

// Where managed memory cannot be evicted, idle blocks of it would keep others from the device.
allocator::allocator(backend_settings settings, int device, std::uint64_t max_idle_bytes)
    : options_(settings.options),
      costs_(settings.costs),
      device_(device),
      pinned_(device, memory_kind::pinned, std::min(max_idle_bytes, max_idle_pinned_bytes)),
      managed_(device, memory_kind::managed, can_oversubscribe(device) ? max_idle_bytes : 0) {}

storage allocator::allocate(std::uint64_t size_bytes, memory_kind memory) {
  if (size_bytes == 0) return {{nullptr, 0, memory}, nullptr};
  std::optional<storage> made = memory == memory_kind::pinned    ? pinned_.try_allocate(size_bytes)
                                : memory == memory_kind::managed ? managed_.try_allocate(size_bytes)
                                                                 : try_allocate_result(size_bytes);
  if (made) return std::move(*made);
  if (memory == memory_kind::managed && !can_oversubscribe(device_)) {
    fail<limit_error>("cuda: cannot allocate ", size_bytes,
                      " bytes of managed memory: out of memory. This device cannot oversubscribe "
                      "its memory; keep the data in host memory, which the memory mode device "
                      "takes in chunks");
  }
  throw_out_of_memory(size_bytes, memory);
}

std::optional<storage> allocator::try_allocate_result(std::uint64_t size_bytes) {
  if (options_.allocator) return try_callers_allocator(size_bytes);
  if (!pool_) {
    if (attribute_of(device_, cudaDevAttrMemoryPoolsSupported) == 0) {
      return try_allocate(size_bytes, memory_kind::device, device_);
    }
    pool_ = device_pool::of(device_);
  }
  if (std::optional<storage> made = pool_->try_allocate(size_bytes, costs_)) return made;
  pool_->trim(costs_);
  return pool_->try_allocate(size_bytes, costs_);
}

std::optional<storage> allocator::try_allocate_scratch(std::uint64_t size_bytes) {
  if (options_.allocator && size_bytes != 0) return try_callers_allocator(size_bytes);
  if (auto made = try_allocate(size_bytes, memory_kind::device, device_)) return made;
  const std::shared_ptr<device_pool> pool = device_pool::find(device_);
  if (!pool) return std::nullopt;
  pool->trim(costs_);
  return try_allocate(size_bytes, memory_kind::device, device_);
}

std::optional<storage> allocator::try_callers_allocator(std::uint64_t size_bytes) {
  const stream callers = callers_stream(options_);
  callers.require_not_capturing();
  auto loan = std::make_unique<borrowed_memory>(
      borrowed_memory{options_.allocator, options_.cuda_stream.value_or(nullptr), device_});
  void* data = nullptr;
  try {
    data = loan->lender->allocate(size_bytes, loan->cuda_stream);
  } catch (const std::bad_alloc&) {
    return std::nullopt;
  }
  if (data == nullptr) return std::nullopt;
  storage made({data, size_bytes, memory_kind::device}, borrowed_memory::give_back,
               reinterpret_cast<std::int64_t>(loan.release()));
  if (reinterpret_cast<std::uintptr_t>(data) % cache_line_bytes != 0) {
    fail<argument_error>("cuda: the allocator gave ", data, ", which is not aligned to ",
                         cache_line_bytes, " bytes");
  }
  // The memory's last owner may still have work on that stream.
  ++costs_.waits;
  callers.wait();
  return made;
}

}  // namespace densefold::detail::cuda
