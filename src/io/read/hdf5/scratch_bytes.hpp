#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

namespace densefold::detail {

/// A reusable buffer, which is not initialised.
class scratch_bytes {
 public:
  /// If it has to grow, only the first `kept` bytes keep their values.
  std::span<char> take(std::size_t size, std::size_t kept = 0) {
    if (size > capacity_) {
      auto larger = std::make_unique_for_overwrite<char[]>(size + size / 2);
      if (kept > 0) std::memcpy(larger.get(), data(), kept);
      bytes_ = std::move(larger);
      capacity_ = size + size / 2;
    }
    return {data(), size};
  }

  char* data() const { return bytes_.get(); }

 private:
  std::unique_ptr<char[]> bytes_;
  std::size_t capacity_ = 0;
};

}  // namespace densefold::detail
