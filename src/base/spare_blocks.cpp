#include "base/spare_blocks.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "base/text.hpp"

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

  heap_block take(std::uint64_t size_bytes, std::uint64_t max_bytes) {
    const std::scoped_lock lock(mutex_);
    max_bytes_ = max_bytes;
    while (total_bytes_ > max_bytes_) std::free(remove(0).data);
    for (std::size_t i = size_; i-- > 0;) {
      if (is_close_fit(blocks_[i].size_bytes, size_bytes)) return remove(i);
    }
    return {};
  }

  bool keep(heap_block block) {
    if (block.size_bytes > max_bytes_ || madvise(block.data, block.size_bytes, MADV_FREE) != 0) {
      return false;
    }
    const std::scoped_lock lock(mutex_);
    if (block.size_bytes > max_bytes_) return false;  // Another thread has lowered it.
    while (size_ == max_spare_blocks || total_bytes_ + block.size_bytes > max_bytes_) {
      std::free(remove(0).data);
    }
    ASAN_POISON_MEMORY_REGION(block.data, block.size_bytes);
    blocks_[size_++] = block;
    total_bytes_ += block.size_bytes;
    return true;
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
  std::atomic<std::uint64_t> max_bytes_ = default_spare_bytes;
};

constinit std::atomic<bool> is_one_of_many = false;

}  // namespace

void keep_few_spare_blocks() { is_one_of_many = true; }

std::uint64_t spare_bytes_limit() {
  const char* value = std::getenv("DENSEFOLD_CACHE_MIB");
  if (value == nullptr || *value == '\0') {
    return is_one_of_many ? workers_spare_bytes : default_spare_bytes;
  }
  const std::optional<std::uint32_t> mebibytes = integer_in<std::uint32_t>(value);
  if (!mebibytes) {
    fail<argument_error>("DENSEFOLD_CACHE_MIB is \"", value,
                         "\": expected a whole number of MiB, or 0 to keep no released memory");
  }
  return std::uint64_t{*mebibytes} << 20;
}

heap_block take_spare_block(std::uint64_t size_bytes) {
  return spare_shelf::get().take(size_bytes, spare_bytes_limit());
}

void keep_spare_block(heap_block block) noexcept {
  if (!spare_shelf::get().keep(block)) std::free(block.data);
}

void free_spare_blocks() noexcept { spare_shelf::get().clear(); }

}  // namespace densefold::detail
