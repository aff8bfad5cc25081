#pragma once

#include <cstdint>
#include <span>

#include "densefold/memory.hpp"
#include "densefold/report.hpp"

namespace densefold::detail {

inline constexpr std::uint64_t cache_line_bytes = 64;
inline constexpr std::uint64_t huge_page_bytes = std::uint64_t{2} << 20;

/// Throws `limit_error`. `code` is an `errno`.
[[noreturn]] void fail_to_allocate(std::uint64_t size_bytes, memory_kind memory, int code);

/// Throws `limit_error` when memory runs out.
storage allocate_host(std::uint64_t size_bytes);

/// Host working memory that only grows, so that warm calls allocate nothing.
class host_scratch {
 public:
  /// Uninitialised, and valid until the next `reserve`. Counted in `costs`.
  template <class T>
  T* reserve(std::uint64_t count, call_costs& costs) {
    const std::uint64_t size_bytes = count * sizeof(T);
    if (size_bytes > storage_.size_bytes()) grow(size_bytes, costs);
    costs.scratch_bytes += size_bytes;
    return static_cast<T*>(storage_.data());
  }

  template <class T>
  struct block {
    std::span<T> values;  ///< All of them, which may be more than were asked for.
    bool is_new;          ///< If not, they are as the last user left them.
  };

  /// `reserve`, for values that are kept from call to call. They are lost when the scratch grows,
  /// and also when it fails to.
  template <class T>
  block<T> reuse(std::uint64_t count, call_costs& costs) {
    const bool is_new = count * sizeof(T) > storage_.size_bytes();
    T* const first = reserve<T>(count, costs);
    return {{first, storage_.size_bytes() / sizeof(T)}, is_new};
  }

 private:
  void grow(std::uint64_t size_bytes, call_costs& costs);

  storage storage_;
};

}  // namespace densefold::detail
