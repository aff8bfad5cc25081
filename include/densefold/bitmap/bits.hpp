#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "densefold/bitmap/view.hpp"
#include "densefold/context.hpp"

#pragma GCC visibility push(default)
namespace densefold::bitmap {

/// Owns a packed bitmap, and converts to either view of it. Move-only. It may outlive its context.
class DENSEFOLD_OWNER_CLASS bits : public view {
 public:
  bits() = default;
  /// Zeros, on the host. Throws `limit_error` past `max_bits`, or if memory runs out.
  explicit bits(std::uint64_t num_bits);
  /// From '0's and '1's, bit 0 first.
  static bits from_string(std::string_view text);
  /// Room for the output of an `_into` call.
  static bits uninitialized(context& ctx, std::uint64_t num_bits,
                            memory_kind memory = memory_kind::host);

  bits(bits&& other) noexcept { *this = std::move(other); }
  bits& operator=(bits&& other) noexcept {
    view::operator=(std::exchange<view>(other, {}));
    storage_ = std::move(other.storage_);
    return *this;
  }

  using view::bytes;
  mutable_bytes_view bytes() { return storage_.bytes(); }
  operator mutable_view() & { return {storage_.data(), size(), memory()}; }

  void set(std::uint64_t index) { mutable_view(*this).set(index); }
  void clear(std::uint64_t index) { mutable_view(*this).clear(index); }
  /// The bits [begin, end).
  void set_range(std::uint64_t begin, std::uint64_t end) {
    mutable_view(*this).set_range(begin, end);
  }
  void clear_range(std::uint64_t begin, std::uint64_t end) {
    mutable_view(*this).clear_range(begin, end);
  }

 private:
  bits(storage bytes, std::uint64_t num_bits)
      : view(bytes.data(), num_bits, bytes.memory()), storage_(std::move(bytes)) {}

  storage storage_;
};

/// New bitmaps on the host. The operands must have the same size.
bits operator&(view a, view b);
bits operator|(view a, view b);
bits operator~(view source);

/// A copy in any kind of memory. Blocks.
bits copy_to(context& ctx, view source, memory_kind memory);

}  // namespace densefold::bitmap
#pragma GCC visibility pop
