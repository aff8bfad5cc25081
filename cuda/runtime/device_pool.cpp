#include "cuda/runtime/device_pool.hpp"

#include <exception>
#include <map>

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/status.hpp"

namespace densefold::detail::cuda {
namespace {

/// The pool keeps up to this part of the device's memory, used or idle, and gives back the rest.
constexpr std::uint64_t kept_part = 8;

struct pool_registry {
  /// Never destroyed, since a context may be used while the program exits.
  static pool_registry& get() {
    static auto* const registry = new pool_registry;
    return *registry;
  }

  std::mutex lock;
  std::map<int, std::weak_ptr<device_pool>> pools;
};

}  // namespace

std::shared_ptr<device_pool> device_pool::of(int device) {
  pool_registry& all = pool_registry::get();
  const std::scoped_lock locked(all.lock);
  std::shared_ptr<device_pool> pool = all.pools[device].lock();
  if (!pool) all.pools[device] = pool = std::make_shared<device_pool>(device);
  return pool;
}

std::shared_ptr<device_pool> device_pool::find(int device) {
  pool_registry& all = pool_registry::get();
  const std::scoped_lock locked(all.lock);
  return all.pools[device].lock();
}

device_pool::device_pool(int device) : device_(device) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  cudaMemPool_t handle = nullptr;
  check(cudaMemPoolCreate(&handle, &properties), "create a memory pool");
  pool_.reset(handle);

  std::uint64_t kept_bytes = capacity_of(device).total_bytes / kept_part;
  check(cudaMemPoolSetAttribute(handle, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
        "set up a memory pool");
  // Otherwise an allocation could be made to wait for the readers of memory that was released.
  int may_wait = 0;
  check(cudaMemPoolSetAttribute(handle, cudaMemPoolReuseAllowInternalDependencies, &may_wait),
        "set up a memory pool");
}

device_pool::~device_pool() {
  if (is_forked()) return;
  // These are left only if CUDA has failed, or a capture has lasted until now.
  for (void* each : released_) dismiss(cudaFreeAsync(each, frees_.get()));
}

// CUDA keeps the pool until its queued frees are done.
void device_pool::pool_deleter::operator()(cudaMemPool_t handle) const noexcept {
  if (!is_forked()) dismiss(cudaMemPoolDestroy(handle));
}

std::optional<storage> device_pool::try_allocate(std::uint64_t size_bytes, call_costs& costs) {
  auto owner = std::make_unique<std::shared_ptr<device_pool>>(shared_from_this());
  void* data = nullptr;
  if (!was_granted(cudaMallocFromPoolAsync(&data, size_bytes, pool_.get(), allocations_.get()),
                   size_bytes, memory_kind::device)) {
    return std::nullopt;
  }
  storage made({data, size_bytes, memory_kind::device}, release,
               reinterpret_cast<std::int64_t>(owner.release()));
  ++costs.waits;
  allocations_.wait();
  return made;
}

void device_pool::trim(call_costs& costs) {
  {
    const std::scoped_lock locked(lock_);
    if (!released_.empty()) queue_frees();
  }
  ++costs.waits;
  frees_.wait();
  check(cudaMemPoolTrimTo(pool_.get(), 0), "give memory back");
}

void device_pool::release(mutable_bytes_view bytes, std::int64_t tag) noexcept {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const std::unique_ptr<std::shared_ptr<device_pool>> owner(
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the tag was made from this pointer
      reinterpret_cast<std::shared_ptr<device_pool>*>(tag));
  // In a child, the lock may be held by a thread that was left behind.
  if (is_forked()) return;
  const device_scope scope((*owner)->device_);
  // If this is the last owner, the pool must end while its device is current.
  const std::shared_ptr<device_pool> pool = std::move(*owner);
  try {
    const std::scoped_lock locked(pool->lock_);
    pool->released_.push_back(bytes.data);
    pool->queue_frees();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next release tries again
  }
}

void device_pool::queue_frees() {
  last_use_.mark_whole_device();
  frees_.follow(last_use_);
  for (void* each : released_) dismiss(cudaFreeAsync(each, frees_.get()));
  released_.clear();
}

}  // namespace densefold::detail::cuda
