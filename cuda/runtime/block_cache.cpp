#include "cuda/runtime/block_cache.hpp"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <utility>

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/paging.hpp"
#include "cuda/runtime/sizes.hpp"
#include "cuda/runtime/stream.hpp"
#include "densefold/error.hpp"

namespace densefold::detail::cuda {
namespace {

struct cached_block {
  storage memory;
  marker last_use;
};

/// A block is moved about in a list of one, so that releasing it allocates nothing.
using block_list = std::list<cached_block>;

/// Four sizes for each power of two: requests that are nearly alike share blocks.
std::uint64_t size_class(std::uint64_t size_bytes) {
  const std::uint64_t step = std::max(std::bit_floor(size_bytes) / 4, page_bytes());
  return std::max(round_up(size_bytes, step), size_bytes);
}

}  // namespace

/// The idle blocks, oldest first.
class block_cache::shelf {
 public:
  explicit shelf(std::uint64_t max_bytes) : max_bytes_(max_bytes) {}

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
  std::shared_ptr<shelf> lender;
  block_list lent;

  static void end(mutable_bytes_view, std::int64_t tag) noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::unique_ptr<loan> ended(reinterpret_cast<loan*>(tag));
    // In a child, the lock may be held by a thread that was left behind.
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
      shelf_(std::make_shared<shelf>(max_idle_bytes)) {}

block_cache::~block_cache() {
  if (!is_forked()) shelf_->clear(true);
}

std::optional<storage> block_cache::try_allocate(std::uint64_t size_bytes) {
  const std::uint64_t block_bytes = size_class(size_bytes);
  if (block_bytes > max_idle_bytes_) return cuda::try_allocate(size_bytes, memory_, device_);
  auto made = std::make_unique<loan>(loan{device_, shelf_, shelf_->take(block_bytes)});
  block_list& lent = made->lent;
  if (lent.empty()) {
    std::optional<storage> fresh = cuda::try_allocate(block_bytes, memory_, device_);
    if (!fresh) {
      shelf_->clear(false);
      fresh = cuda::try_allocate(block_bytes, memory_, device_);
    }
    if (!fresh) return std::nullopt;
    lent.push_back({std::move(*fresh), marker()});
  } else if (memory_ == memory_kind::managed) {
    // Its last owner may have been an input, and advised as one.
    release_from_device(to_write(lent.front().memory.data(), block_bytes));
  }
  const mutable_bytes_view bytes{lent.front().memory.data(), size_bytes, memory_};
  return storage(bytes, loan::end, reinterpret_cast<std::int64_t>(made.release()));
}

}  // namespace densefold::detail::cuda
