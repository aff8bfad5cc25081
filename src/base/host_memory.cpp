#include "base/host_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/bit_words.hpp"
#include "base/errors.hpp"
#include "base/spare_blocks.hpp"

namespace densefold::detail {
namespace {

constexpr std::uint64_t address_space_bytes = std::uint64_t{1} << 47;

void release_host(mutable_bytes_view bytes, std::int64_t) noexcept { std::free(bytes.data); }

void release_large(mutable_bytes_view bytes, std::int64_t block_bytes) noexcept {
  keep_spare_block({bytes.data, static_cast<std::uint64_t>(block_bytes)});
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
  // Sizes go in steps of up to a sixteenth, so that a block also serves a slightly longer batch.
  const std::uint64_t step = std::max(huge_page_bytes, std::bit_floor(size_bytes) / 16);
  const std::uint64_t rounded = round_up(size_bytes, step);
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

void fail_to_allocate(std::uint64_t size_bytes, memory_kind memory, int code) {
  fail<limit_error>("cannot allocate ", size_bytes, " bytes of ", to_string(memory),
                    " memory: ", std::generic_category().message(code));
}

storage allocate_host(std::uint64_t size_bytes) {
  if (size_bytes == 0) return {};
  if (size_bytes > address_space_bytes) fail_to_allocate(size_bytes, memory_kind::host, ENOMEM);
  if (size_bytes >= huge_page_bytes) return allocate_large(size_bytes);
  return {{allocate_aligned(cache_line_bytes, size_bytes), size_bytes, memory_kind::host},
          release_host};
}

void host_scratch::grow(std::uint64_t size_bytes, call_costs& costs) {
  storage_ = {};
  storage_ = allocate_host(size_bytes);
  ++costs.allocations;
}

}  // namespace densefold::detail
