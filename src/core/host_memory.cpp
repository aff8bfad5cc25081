#include "core/host_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/fail.hpp"

namespace densefold::detail {
namespace {

constexpr std::uint64_t cache_line_bytes = 64;
constexpr std::uint64_t huge_page_bytes = std::uint64_t{2} << 20;
constexpr std::uint64_t address_space_bytes = std::uint64_t{1} << 47;

[[noreturn]] void fail_to_allocate(std::uint64_t size_bytes, memory_kind memory, int code) {
  fail<limit_error>("cannot allocate ", size_bytes, " bytes of ", to_string(memory),
                    " memory: ", std::generic_category().message(code));
}

void release_host(mutable_bytes_view bytes, std::int64_t) noexcept { std::free(bytes.data); }

void release_shared(mutable_bytes_view bytes, std::int64_t descriptor) noexcept {
  munmap(bytes.data, bytes.size);
  close(static_cast<int>(descriptor));
}

}  // namespace

storage allocate_host(std::uint64_t size_bytes) {
  if (size_bytes == 0) return {};
  if (size_bytes > address_space_bytes) fail_to_allocate(size_bytes, memory_kind::host, ENOMEM);
  // Huge pages spare a scatter its TLB misses, and a fresh output most of its page faults.
  const bool is_large = size_bytes >= huge_page_bytes;
  void* data = nullptr;
  const int code = posix_memalign(&data, is_large ? huge_page_bytes : cache_line_bytes, size_bytes);
  if (code != 0) fail_to_allocate(size_bytes, memory_kind::host, code);
  if (is_large) madvise(data, size_bytes, MADV_HUGEPAGE);
  return {{data, size_bytes, memory_kind::host}, release_host};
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
