#include "cuda/runtime/allocator.hpp"

#include <algorithm>
#include <bit>
#include <exception>
#include <list>
#include <map>
#include <mutex>
#include <new>
#include <utility>

#include "base/errors.hpp"
#include "base/host_memory.hpp"
#include "base/streamed.hpp"
#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/pager.hpp"
#include "cuda/runtime/sizes.hpp"
#include "cuda/runtime/stream.hpp"
#include "densefold/error.hpp"

namespace densefold::detail::cuda {
namespace {

struct cached_block {
  storage memory;
  marker last_use;
};

/// A block is passed around as a list of one element, so that releasing it allocates nothing.
using block_list = std::list<cached_block>;

/// Four sizes for each power of two: requests that are nearly alike share blocks.
std::uint64_t size_class(std::uint64_t size_bytes) {
  const std::uint64_t step = std::max(std::bit_floor(size_bytes) / 4, page_bytes());
  return std::max(round_up(size_bytes, step), size_bytes);
}

}  // namespace

/// The idle blocks, oldest first.
class block_cache::free_list {
 public:
  explicit free_list(std::uint64_t max_bytes) : max_bytes_(max_bytes) {}

  /// Empty if none of that size is ready.
  block_list take(std::uint64_t size_bytes) {
    const std::scoped_lock locked(lock_);
    block_list taken;
    const auto found = std::ranges::find_if(idle_, [&](const cached_block& each) {
      return each.memory.size_bytes() == size_bytes && each.last_use.is_reached();
    });
    if (found == idle_.end()) return taken;
    taken.splice(taken.end(), idle_, found);
    idle_bytes_ -= size_bytes;
    return taken;
  }

  void put(block_list& returned) {
    const std::scoped_lock locked(lock_);
    if (returned.front().memory.size_bytes() > max_bytes_) return;
    returned.front().last_use.mark_whole_device();
    idle_bytes_ += returned.front().memory.size_bytes();
    idle_.splice(idle_.end(), returned);
    for (; idle_bytes_ > max_bytes_; idle_.pop_front()) {
      idle_bytes_ -= idle_.front().memory.size_bytes();
    }
  }

  void clear(bool for_good) noexcept {
    const std::scoped_lock locked(lock_);
    idle_.clear();
    idle_bytes_ = 0;
    if (for_good) max_bytes_ = 0;
  }

 private:
  std::mutex lock_;
  block_list idle_;
  std::uint64_t idle_bytes_ = 0;
  std::uint64_t max_bytes_;
};

/// What a storage's tag points to.
struct block_cache::loan {
  int device;
  std::shared_ptr<free_list> lender;
  block_list lent;

  static void end(mutable_bytes_view, std::int64_t tag) noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::unique_ptr<loan> ended(reinterpret_cast<loan*>(tag));
    // In a forked child, the lock may be held by a thread that no longer exists.
    if (is_forked()) return;
    const device_scope scope(ended->device);
    block_list returned = std::move(ended->lent);
    try {
      ended->lender->put(returned);
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): the block goes back to CUDA instead
    }
  }
};

block_cache::block_cache(int device, memory_kind memory, std::uint64_t max_idle_bytes)
    : device_(device),
      memory_(memory),
      max_idle_bytes_(max_idle_bytes),
      free_list_(std::make_shared<free_list>(max_idle_bytes)) {}

block_cache::~block_cache() {
  if (!is_forked()) free_list_->clear(true);
}

std::optional<storage> block_cache::try_allocate(std::uint64_t size_bytes) {
  const std::uint64_t block_bytes = size_class(size_bytes);
  if (block_bytes > max_idle_bytes_) return cuda::try_allocate(size_bytes, memory_, device_);
  auto made = std::make_unique<loan>(loan{device_, free_list_, free_list_->take(block_bytes)});
  block_list& lent = made->lent;
  if (lent.empty()) {
    std::optional<storage> fresh = cuda::try_allocate(block_bytes, memory_, device_);
    if (!fresh) {
      free_list_->clear(false);
      fresh = cuda::try_allocate(block_bytes, memory_, device_);
    }
    if (!fresh) return std::nullopt;
    lent.push_back({std::move(*fresh), marker()});
  } else if (memory_ == memory_kind::managed) {
    // The block may last have held an input.
    advise_read_mostly(lent.front().memory, false);
  }
  const mutable_bytes_view bytes{lent.front().memory.data(), size_bytes, memory_};
  return storage(bytes, loan::end, reinterpret_cast<std::int64_t>(made.release()));
}

namespace {

/// The pool keeps up to 1 / `kept_part` of the device's memory, used or idle, and returns the rest.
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

std::optional<storage> device_pool::try_allocate(std::uint64_t size_bytes, const stream* order,
                                                 call_costs& costs) {
  auto owner = std::make_unique<std::shared_ptr<device_pool>>(shared_from_this());
  void* data = nullptr;
  const stream& on = order != nullptr ? *order : allocations_;
  if (!was_granted(cudaMallocFromPoolAsync(&data, size_bytes, pool_.get(), on.get()), size_bytes,
                   memory_kind::device)) {
    return std::nullopt;
  }
  storage made({data, size_bytes, memory_kind::device}, release,
               reinterpret_cast<std::int64_t>(owner.release()));
  if (order != nullptr) return made;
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
  const std::unique_ptr<std::shared_ptr<device_pool>> owner(
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the tag was made from this pointer
      reinterpret_cast<std::shared_ptr<device_pool>*>(tag));
  // In a forked child, the lock may be held by a thread that no longer exists.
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

namespace {

/// Pinned memory cannot be paged out, so it is lost to every other program on the host.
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

// Where managed memory cannot be evicted, none is cached: idle blocks would use up the device.
allocator::allocator(const backend_settings& settings, int device, std::uint64_t max_idle_bytes)
    : options_(settings.options),
      costs_(settings.costs),
      device_(device),
      contexts_stream_(options_.cuda_stream),
      pinned_(device, memory_kind::pinned, std::min(max_idle_bytes, max_idle_pinned_bytes)),
      managed_(device, memory_kind::managed, can_oversubscribe(device) ? max_idle_bytes : 0) {}

storage allocator::allocate(std::uint64_t size_bytes, memory_kind memory, bool in_stream_order) {
  if (size_bytes == 0) return {{nullptr, 0, memory}, nullptr};
  std::optional<storage> made = memory == memory_kind::pinned ? pinned_.try_allocate(size_bytes)
                                : memory == memory_kind::managed
                                    ? managed_.try_allocate(size_bytes)
                                    : try_allocate_result(size_bytes, in_stream_order);
  if (!made && memory == memory_kind::device && options_.memory == gpu_memory::managed) {
    made = try_allocate(size_bytes, memory_kind::managed, device_, memory_kind::device);
  }
  if (made) return std::move(*made);
  if (memory == memory_kind::managed && !can_oversubscribe(device_)) {
    fail<limit_error>("cuda: cannot allocate ", size_bytes,
                      " bytes of managed memory: out of memory. This device cannot oversubscribe "
                      "its memory; keep the data in host memory, which the memory mode device "
                      "takes in chunks");
  }
  throw_out_of_memory(size_bytes, memory);
}

std::optional<storage> allocator::try_allocate_result(std::uint64_t size_bytes,
                                                      bool in_stream_order) {
  if (options_.allocator) {
    return try_callers_allocator(size_bytes, options_.cuda_stream, !in_stream_order);
  }
  if (!pool_) {
    if (attribute_of(device_, cudaDevAttrMemoryPoolsSupported) == 0) {
      return try_allocate(size_bytes, memory_kind::device, device_);
    }
    pool_ = device_pool::of(device_);
  }
  const stream callers = callers_stream(options_);
  if (in_stream_order) callers.require_not_capturing();
  const stream* const order = in_stream_order ? &callers : nullptr;
  if (std::optional<storage> made = pool_->try_allocate(size_bytes, order, costs_)) return made;
  pool_->trim(costs_);
  return pool_->try_allocate(size_bytes, order, costs_);
}

std::optional<storage> allocator::try_allocate_scratch(std::uint64_t size_bytes) {
  if (options_.allocator && size_bytes != 0) {
    return try_callers_allocator(size_bytes, contexts_stream_, true);
  }
  if (auto made = try_allocate(size_bytes, memory_kind::device, device_)) return made;
  const std::shared_ptr<device_pool> pool = device_pool::find(device_);
  if (!pool) return std::nullopt;
  pool->trim(costs_);
  return try_allocate(size_bytes, memory_kind::device, device_);
}

std::optional<storage> allocator::try_spill(std::uint64_t size_bytes) {
  if (!may_spill_) return std::nullopt;
  const bool is_managed = options_.memory == gpu_memory::managed;
  std::optional<storage> made =
      try_allocate(size_bytes, is_managed ? memory_kind::managed : memory_kind::pinned, device_);
  if (made) costs_.spilled_bytes += size_bytes;
  return made;
}

std::optional<storage> allocator::try_callers_allocator(std::uint64_t size_bytes,
                                                        std::optional<void*> cuda_stream,
                                                        bool waits) {
  const stream callers = callers_stream({.cuda_stream = cuda_stream});
  callers.require_not_capturing();
  auto loan = std::make_unique<borrowed_memory>(
      borrowed_memory{options_.allocator, cuda_stream.value_or(nullptr), device_});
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
    fail<argument_error>("cuda: the allocator gave ", streamed(data), ", which is not aligned to ",
                         cache_line_bytes, " bytes");
  }
  if (!waits) return made;
  // The memory's last owner may still have work on that stream.
  ++costs_.waits;
  callers.wait();
  return made;
}

}  // namespace densefold::detail::cuda
