#include "base/shared_memory.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <vector>

#include "base/host_memory.hpp"
#include "base/spare_blocks.hpp"

namespace densefold::detail {
namespace {

file_descriptor sealed_file(std::uint64_t size_bytes) {
  file_descriptor file(memfd_create("densefold", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.is_open() || ftruncate(file.number(), static_cast<off_t>(size_bytes)) != 0 ||
      fcntl(file.number(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail_to_allocate(size_bytes, memory_kind::shared, errno);
  }
  return file;
}

/// The blocks in use, and the last few released. Those are reused, since a new block costs a fault
/// on every page in two processes.
class shared_registry {
 public:
  using block_ptr = std::shared_ptr<const shared_block>;

  /// Never destroyed, since a tensor may be released while the program exits.
  static shared_registry& get() {
    static auto* const registry = new shared_registry;
    return *registry;
  }

  std::byte* allocate(std::uint64_t size_bytes) {
    const std::uint64_t max_spare_bytes = spare_bytes_limit();
    const std::scoped_lock lock(mutex_);
    max_spare_bytes_ = max_spare_bytes;
    const auto spare = std::ranges::find_if(spares_, [&](const block_ptr& each) {
      return is_close_fit(each->mapping.size_bytes(), size_bytes);
    });
    const block_ptr block =
        spare != spares_.end() ? *spare : std::make_shared<shared_block>(size_bytes);
    in_use_[block->mapping.data()] = {block};
    std::erase(spares_, block);
    return block->mapping.data();
  }

  void release(const std::byte* data) noexcept {
    const std::scoped_lock lock(mutex_);
    const auto [block, has_been_forked] = std::move(in_use_.extract(data).mapped());
    if (has_been_forked) return;
    if (block->mapping.size_bytes() > max_spare_bytes_) return free_pages(*block);
    spares_.push_back(block);
    while (spares_.size() > max_spare_blocks || spare_bytes() > max_spare_bytes_) {
      free_pages(*spares_.front());
      spares_.erase(spares_.begin());
    }
  }

  block_ptr find(const std::byte* data, std::uint64_t size_bytes) {
    const std::scoped_lock lock(mutex_);
    const auto at_or_below = in_use_.lower_bound(data);
    if (at_or_below == in_use_.end()) return nullptr;
    const block_ptr& block = at_or_below->second.block;
    const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(data) -
                                 reinterpret_cast<std::uintptr_t>(at_or_below->first);
    return offset + size_bytes <= block->mapping.size_bytes() ? block : nullptr;
  }

 private:
  struct entry {
    block_ptr block;
    /// After a fork another process may still use the block, so it is neither reused nor emptied.
    bool has_been_forked = false;
  };

  shared_registry() {
    spares_.reserve(max_spare_blocks + 1);
    const auto before = [] {
      get().mutex_.lock();
      for (auto& each : get().in_use_) each.second.has_been_forked = true;
    };
    const auto in_parent = [] { get().mutex_.unlock(); };
    const auto in_child = [] {
      get().spares_.clear();
      get().mutex_.unlock();
    };
    pthread_atfork(before, in_parent, in_child);
  }

  /// Frees the pages now: a server keeps its mapping until our next request, which may never come.
  static void free_pages(const shared_block& block) {
    madvise(block.mapping.data(), block.mapping.size_bytes(), MADV_REMOVE);
  }

  std::uint64_t spare_bytes() const {
    std::uint64_t total = 0;
    for (const block_ptr& each : spares_) total += each->mapping.size_bytes();
    return total;
  }

  std::mutex mutex_;
  std::map<const std::byte*, entry, std::greater<>> in_use_;
  std::vector<block_ptr> spares_;  ///< Oldest first.
  std::uint64_t max_spare_bytes_ = 0;
};

void release_shared(mutable_bytes_view bytes, std::int64_t) noexcept {
  shared_registry::get().release(static_cast<std::byte*>(bytes.data));
}

}  // namespace

shared_mapping::shared_mapping(const file_descriptor& file, std::uint64_t size_bytes) {
  void* data = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
  if (data == MAP_FAILED) fail_to_allocate(size_bytes, memory_kind::shared, errno);
  bytes_ = {static_cast<std::byte*>(data), size_bytes};
  if (size_bytes >= huge_page_bytes) madvise(data, size_bytes, MADV_HUGEPAGE);
}

shared_mapping::~shared_mapping() { munmap(data(), size_bytes()); }

shared_block::shared_block(std::uint64_t size_bytes)
    : file(sealed_file(size_bytes)), mapping(file, size_bytes) {}

storage allocate_shared(std::uint64_t size_bytes) {
  if (size_bytes == 0) return {{nullptr, 0, memory_kind::shared}, nullptr};
  return {{shared_registry::get().allocate(size_bytes), size_bytes, memory_kind::shared},
          release_shared};
}

std::shared_ptr<const shared_block> find_shared_block(const std::byte* data,
                                                      std::uint64_t size_bytes) {
  return shared_registry::get().find(data, size_bytes);
}

}  // namespace densefold::detail
