#pragma once

// Memory that another process can map. The process keeps a list of it, so that a buffer can be
// recognised by its address alone, and passed on without a copy.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/file_descriptor.hpp"
#include "densefold/memory.hpp"

namespace densefold::detail {

/// All of a file, mapped to be read and written.
class shared_mapping {
 public:
  /// Throws `limit_error` if it cannot be mapped.
  shared_mapping(const file_descriptor& file, std::uint64_t size_bytes);
  shared_mapping(const shared_mapping&) = delete;
  shared_mapping& operator=(const shared_mapping&) = delete;
  ~shared_mapping();

  std::byte* data() const { return bytes_.data(); }
  std::uint64_t size_bytes() const { return bytes_.size(); }

 private:
  std::span<std::byte> bytes_;
};

/// A memfd whose size is sealed, so that no process that maps it can fault.
struct shared_block {
  explicit shared_block(std::uint64_t size_bytes);

  file_descriptor file;
  shared_mapping mapping;
};

/// Throws `limit_error` when memory or descriptors run out.
storage allocate_shared(std::uint64_t size_bytes);

/// The block of `allocate_shared` that holds all of these bytes, or null.
std::shared_ptr<const shared_block> find_shared_block(const std::byte* data,
                                                      std::uint64_t size_bytes);

}  // namespace densefold::detail
