#include "core/spare_blocks.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <utility>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, size)
#define ASAN_UNPOISON_MEMORY_REGION(data, size)
#endif

namespace densefold::detail {
namespace {

/// It has no destructor, since a tensor may be released while the program exits.
class spare_shelf {
 public:
  static spare_shelf& get() {
    static constinit spare_shelf shelf;
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { shelf.mutex_.lock(); }, [] { shelf.mutex_.unlock(); },
                       [] {
                         shelf.mutex_.unlock();
                         shelf.clear();
                       });
    return shelf;
  }

  heap_block take(std::uint64_t size_bytes) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = size_; i-- > 0;) {
      const std::uint64_t held = blocks_[i].size_bytes;
      if (held >= size_bytes && held - size_bytes <= size_bytes / 4) return remove(i);
    }
    return {};
  }

  void keep(heap_block block) {
    const std::scoped_lock lock(mutex_);
    while (size_ == max_spare_blocks || total_bytes_ + block.size_bytes > max_spare_bytes) {
      std::free(remove(0).data);
    }
    ASAN_POISON_MEMORY_REGION(block.data, block.size_bytes);
    blocks_[size_++] = block;
    total_bytes_ += block.size_bytes;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    while (size_ > 0) std::free(remove(size_ - 1).data);
  }

 private:
  heap_block remove(std::size_t index) {
    const heap_block block = std::exchange(blocks_[index], {});
    std::rotate(blocks_.begin() + index, blocks_.begin() + index + 1, blocks_.end());
    --size_;
    total_bytes_ -= block.size_bytes;
    ASAN_UNPOISON_MEMORY_REGION(block.data, block.size_bytes);
    return block;
  }

  std::mutex mutex_;
  std::array<heap_block, max_spare_blocks> blocks_{};  ///< Oldest first.
  std::size_t size_ = 0;
  std::uint64_t total_bytes_ = 0;
};

}  // namespace

heap_block take_spare_block(std::uint64_t size_bytes) {
  return spare_shelf::get().take(size_bytes);
}

void keep_spare_block(heap_block block) noexcept {
  const bool may_keep =
      block.size_bytes <= max_spare_bytes && madvise(block.data, block.size_bytes, MADV_FREE) == 0;
  may_keep ? spare_shelf::get().keep(block) : std::free(block.data);
}

void free_spare_blocks() noexcept { spare_shelf::get().clear(); }

}  // namespace densefold::detail
