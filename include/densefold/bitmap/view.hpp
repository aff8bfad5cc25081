#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "densefold/memory.hpp"

#pragma GCC visibility push(default)
namespace densefold::bitmap {

/// The size of the largest bitmap.
inline constexpr std::uint64_t max_bits = std::uint64_t{1} << 60;

/// Borrowed bits. Bit i is in byte i / 8 with weight 2^(i % 8). The bytes may have any alignment
/// and need no padding; spare bits of the last one are ignored.
///
/// Whatever reads or writes bits without a context throws `argument_error` for device memory, and
/// for an index past the end.
class DENSEFOLD_VIEW_CLASS view {
 public:
  view() = default;
  view(const void* data, std::uint64_t num_bits, memory_kind memory = memory_kind::host)
      : data_(static_cast<const std::byte*>(data)), size_(num_bits), memory_(memory) {}

  const std::byte* data() const { return data_; }
  /// In bits.
  std::uint64_t size() const { return size_; }
  std::uint64_t size_bytes() const { return (size_ + 7) / 8; }
  memory_kind memory() const { return memory_; }
  bytes_view bytes() const { return {data_, size_bytes(), memory_}; }

  bool test(std::uint64_t index) const;
  std::uint64_t popcount() const;
  /// Counted from bit 0: these are the index of the first one and of the first zero, or `size()`.
  std::uint64_t count_leading_zeros() const;
  std::uint64_t count_leading_ones() const;
  /// The positions of the ones, ascending.
  std::vector<std::uint64_t> indices() const;

 private:
  const std::byte* data_ = nullptr;
  std::uint64_t size_ = 0;
  memory_kind memory_ = memory_kind::host;
};

/// Borrowed bits that can be written.
class mutable_view : public view {
 public:
  mutable_view() = default;
  mutable_view(void* data, std::uint64_t num_bits, memory_kind memory = memory_kind::host)
      : view(data, num_bits, memory) {}

  std::byte* data() const { return const_cast<std::byte*>(view::data()); }
  mutable_bytes_view bytes() const { return {data(), size_bytes(), memory()}; }

  void set(std::uint64_t index) const { set_range(index, index + 1); }
  void clear(std::uint64_t index) const { clear_range(index, index + 1); }
  /// The bits [begin, end).
  void set_range(std::uint64_t begin, std::uint64_t end) const;
  void clear_range(std::uint64_t begin, std::uint64_t end) const;
};

/// Whether the sizes and the bits are the same.
bool operator==(view a, view b);

/// A character for each bit, bit 0 first, as in "11010".
std::string to_string(view source);

}  // namespace densefold::bitmap
#pragma GCC visibility pop
