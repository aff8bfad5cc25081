#include "cuda/runtime/managed_pool.hpp"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/paging.hpp"
#include "cuda/runtime/sizes.hpp"

namespace densefold::detail::cuda {
namespace {

/// A list of one, so that it can be put on the shelf without allocating.
using block = std::list<storage>;

/// Four sizes for each power of two: requests that are nearly alike share blocks.
std::uint64_t size_class(std::uint64_t size_bytes) {
  const std::uint64_t step = std::max(std::bit_floor(size_bytes) / 4, page_bytes());
  return std::max(round_up(size_bytes, step), size_bytes);
}

}  // namespace

/// The idle blocks, oldest first.
class managed_pool::shelf {
 public:
  explicit shelf(std::uint64_t max_bytes) : max_bytes_(max_bytes) {}

  /// Empty if there is none of that size.
  block take(std::uint64_t size_bytes) {
    const std::scoped_lock locked(lock_);
    block taken;
    const auto found = std::ranges::find(idle_, size_bytes, &storage::size_bytes);
    if (found == idle_.end()) return taken;
    taken.splice(taken.end(), idle_, found);
    idle_bytes_ -= size_bytes;
    return taken;
  }

  void put(block& returned) noexcept {
    const std::scoped_lock locked(lock_);
    if (returned.front().size_bytes() > max_bytes_) return;
    idle_bytes_ += returned.front().size_bytes();
    idle_.splice(idle_.end(), returned);
    for (; idle_bytes_ > max_bytes_; idle_.pop_front()) idle_bytes_ -= idle_.front().size_bytes();
  }

  void clear(bool for_good) noexcept {
    const std::scoped_lock locked(lock_);
    idle_.clear();
    idle_bytes_ = 0;
    if (for_good) max_bytes_ = 0;
  }

 private:
  std::mutex lock_;
  std::list<storage> idle_;
  std::uint64_t idle_bytes_ = 0;
  std::uint64_t max_bytes_;
};

/// What a storage's tag points to.
struct managed_pool::loan {
  std::shared_ptr<shelf> lender;
  block lent;

  static void end(mutable_bytes_view, std::int64_t tag) noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::unique_ptr<loan> ended(reinterpret_cast<loan*>(tag));
    // In a child, the lock may be held by a thread that was left behind.
    if (!is_forked()) ended->lender->put(ended->lent);
  }
};

managed_pool::managed_pool(int device, std::uint64_t max_idle_bytes)
    : device_(device), shelf_(std::make_shared<shelf>(max_idle_bytes)) {}

managed_pool::~managed_pool() {
  if (!is_forked()) shelf_->clear(true);
}

storage managed_pool::allocate(std::uint64_t size_bytes) {
  if (size_bytes == 0) return cuda::allocate(0, memory_kind::managed, device_);
  const std::uint64_t block_bytes = size_class(size_bytes);
  auto made = std::make_unique<loan>(loan{shelf_, shelf_->take(block_bytes)});
  block& lent = made->lent;
  if (!lent.empty()) {
    // Its last owner may have been an input, and advised as one.
    release_from_device(to_write(lent.front().data(), block_bytes));
  } else if (auto fresh = try_allocate(block_bytes, memory_kind::managed, device_)) {
    lent.push_back(std::move(*fresh));
  } else {
    shelf_->clear(false);
    lent.push_back(cuda::allocate(block_bytes, memory_kind::managed, device_));
  }
  const mutable_bytes_view bytes{lent.front().data(), size_bytes, memory_kind::managed};
  return {bytes, loan::end, reinterpret_cast<std::int64_t>(made.release())};
}

}  // namespace densefold::detail::cuda
