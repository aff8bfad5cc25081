#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "densefold/version.hpp"

// With these, Clang warns where a view would outlive the temporary that it borrows from. GCC has no
// way to tell that from passing a temporary to a call, which is safe.
#if defined(__clang__) && !defined(__NVCC__)
#define DENSEFOLD_BORROWED [[clang::lifetimebound]]
#define DENSEFOLD_OWNER_CLASS [[gsl::Owner]]
#define DENSEFOLD_VIEW_CLASS [[gsl::Pointer]]
#else
#define DENSEFOLD_BORROWED
#define DENSEFOLD_OWNER_CLASS
#define DENSEFOLD_VIEW_CLASS
#endif

#pragma GCC visibility push(default)
namespace densefold {

/// Where bytes live. Every backend accepts every kind, and copies what it cannot reach. A label
/// that CUDA contradicts is an `argument_error`, but pinned and managed memory may be called
/// `host`, and managed memory `device`.
enum class memory_kind : std::uint8_t {
  host,     ///< Ordinary memory.
  pinned,   ///< Page-locked host memory, which a GPU copies at full speed.
  device,   ///< Memory of the context's GPU. The only kind that the host cannot touch.
  managed,  ///< CUDA's unified memory.
  shared,   ///< Host memory that a server or a runner uses in place. A fork does not copy it.
};

std::string_view to_string(memory_kind memory);

/// Borrowed bytes, and where they live.
struct bytes_view {
  const void* data = nullptr;
  std::uint64_t size = 0;
  memory_kind memory = memory_kind::host;
};

struct mutable_bytes_view {
  void* data = nullptr;
  std::uint64_t size = 0;
  memory_kind memory = memory_kind::host;

  operator bytes_view() const { return {data, size, memory}; }
};

/// A source of device memory, such as RMM's or PyTorch's. Both calls are ordered on `cuda_stream`,
/// a `cudaStream_t`, and are made with the context's device current, from any thread.
class device_allocator {
 public:
  virtual ~device_allocator() = default;

  /// Memory aligned to 64 bytes or more. If there is none, returns null or throws `std::bad_alloc`.
  virtual void* allocate(std::uint64_t size_bytes, void* cuda_stream) = 0;
  virtual void deallocate(void* data, std::uint64_t size_bytes, void* cuda_stream) noexcept = 0;
};

/// Owns uninitialised bytes, aligned to 64. Move-only. It may outlive the context that made it.
/// Memory from CUDA may be released while work that uses it is still queued.
class storage {
 public:
  /// Frees `bytes`. `tag` is whatever the allocator needs to remember, such as a device number.
  using deleter = void (*)(mutable_bytes_view bytes, std::int64_t tag) noexcept;

  storage() = default;
  storage(mutable_bytes_view bytes, deleter release, std::int64_t tag = 0)
      : bytes_(bytes), release_(release), tag_(tag) {}
  storage(storage&& other) noexcept { swap(other); }
  storage& operator=(storage&& other) noexcept {
    storage(std::move(other)).swap(*this);
    return *this;
  }
  ~storage() {
    if (release_ != nullptr) release_(bytes_, tag_);
  }

  void* data() { return bytes_.data; }
  const void* data() const { return bytes_.data; }
  std::uint64_t size_bytes() const { return bytes_.size; }
  memory_kind memory() const { return bytes_.memory; }
  mutable_bytes_view bytes() DENSEFOLD_BORROWED { return bytes_; }
  bytes_view bytes() const DENSEFOLD_BORROWED { return bytes_; }

 private:
  void swap(storage& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(release_, other.release_);
    std::swap(tag_, other.tag_);
  }

  mutable_bytes_view bytes_;
  deleter release_ = nullptr;
  std::int64_t tag_ = 0;
};

}  // namespace densefold
#pragma GCC visibility pop
