#include "core/host_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/fail.hpp"
#include "core/spare_blocks.hpp"

namespace densefold::detail {
namespace {

constexpr std::uint64_t cache_line_bytes = 64;
constexpr std::uint64_t address_space_bytes = std::uint64_t{1} << 47;

[[noreturn]] void fail_to_allocate(std::uint64_t size_bytes, memory_kind memory, int code) {
  fail<limit_error>("cannot allocate ", size_bytes, " bytes of ", to_string(memory),
                    " memory: ", std::generic_category().message(code));
}

void release_host(mutable_bytes_view bytes, std::int64_t) noexcept { std::free(bytes.data); }

void release_large(mutable_bytes_view bytes, std::int64_t block_bytes) noexcept {
  keep_spare_block({bytes.data, static_cast<std::uint64_t>(block_bytes)});
}

void release_shared(mutable_bytes_view bytes, std::int64_t descriptor) noexcept {
  munmap(bytes.data, bytes.size);
  close(static_cast<int>(descriptor));
}

void* allocate_aligned(std::uint64_t alignment, std::uint64_t size_bytes) {
  void* data = nullptr;
  if (posix_memalign(&data, alignment, size_bytes) == 0) return data;
  free_spare_blocks();
  const int code = posix_memalign(&data, alignment, size_bytes);
  if (code != 0) fail_to_allocate(size_bytes, memory_kind::host, code);
  return data;
}

// Huge pages spare a scatter its TLB misses, and a fresh output most of its page faults.
storage allocate_large(std::uint64_t size_bytes) {
  const std::uint64_t rounded = (size_bytes + huge_page_bytes - 1) & -huge_page_bytes;
  heap_block block = take_spare_block(rounded);
  if (block.data == nullptr) {
    block = {allocate_aligned(huge_page_bytes, rounded), rounded};
    madvise(block.data, size_bytes, MADV_HUGEPAGE);
  }
  return {{block.data, size_bytes, memory_kind::host},
          release_large,
          static_cast<std::int64_t>(block.size_bytes)};
}

}  // namespace

storage allocate_host(std::uint64_t size_bytes) {
  if (size_bytes == 0) return {};
  if (size_bytes > address_space_bytes) fail_to_allocate(size_bytes, memory_kind::host, ENOMEM);
  if (size_bytes >= huge_page_bytes) return allocate_large(size_bytes);
  return {{allocate_aligned(cache_line_bytes, size_bytes), size_bytes, memory_kind::host},
          release_host};
}

storage allocate_shared(std::uint64_t size_bytes) {
  if (size_bytes == 0) return {{nullptr, 0, memory_kind::shared}, nullptr};
  const int descriptor = memfd_create("densefold", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor < 0) fail_to_allocate(size_bytes, memory_kind::shared, errno);
  void* data = MAP_FAILED;
  if (ftruncate(descriptor, static_cast<off_t>(size_bytes)) == 0) {
    data = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  }
  if (data == MAP_FAILED) {
    const int code = errno;
    close(descriptor);
    fail_to_allocate(size_bytes, memory_kind::shared, code);
  }
  return {{data, size_bytes, memory_kind::shared}, release_shared, descriptor};
}

void host_scratch::grow(std::uint64_t size_bytes, call_costs& costs) {
  storage_ = {};
  storage_ = allocate_host(size_bytes);
  ++costs.allocations;
}

}  // namespace densefold::detail
