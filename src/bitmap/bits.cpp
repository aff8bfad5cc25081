// `bits`, the owner of a bitmap, and the operators that make new ones.

#include "densefold/bitmap/bits.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "base/bit_words.hpp"
#include "base/host_memory.hpp"
#include "bitmap/checks.hpp"

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

std::uint64_t checked_size_bytes(std::uint64_t num_bits) {
  require_within_limit("bitmap", num_bits);
  return bytes_for(num_bits);
}

/// An aligned allocation would take longer than the fold of a short bitmap.
storage allocate_bits(std::uint64_t num_bits) {
  constexpr std::uint64_t max_unaligned_bytes = 1024;
  const std::uint64_t size_bytes = checked_size_bytes(num_bits);
  if (size_bytes == 0 || size_bytes > max_unaligned_bytes) return allocate_host(size_bytes);
  void* const data = std::malloc(size_bytes);
  if (data == nullptr) return allocate_host(size_bytes);
  return {{data, size_bytes, memory_kind::host},
          [](mutable_bytes_view bytes, std::int64_t) noexcept { std::free(bytes.data); }};
}

template <class Operator>
bits combine(const char* call, view a, view b, Operator combine_bytes) {
  require_on_host(call, a);
  require_on_host(call, b);
  require_size(call, "the second bitmap", b, a.size());
  bits result(a.size());
  std::byte* const out = mutable_view(result).data();
  std::transform(a.data(), a.data() + a.size_bytes(), b.data(), out, combine_bytes);
  fill_bits(out, a.size(), 8 * a.size_bytes(), false);
  return result;
}

}  // namespace

bits::bits(std::uint64_t num_bits) : bits(allocate_bits(num_bits), num_bits) {
  std::fill_n(static_cast<std::byte*>(storage_.data()), size_bytes(), std::byte{0});
}

bits bits::from_string(std::string_view text) {
  bits result(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '1') {
      result.set(i);
    } else if (text[i] != '0') {
      fail<argument_error>("from_string: character ", i, " is '", text[i], "'; expected 0 or 1");
    }
  }
  return result;
}

bits bits::uninitialized(context& ctx, std::uint64_t num_bits, memory_kind memory) {
  if (memory == memory_kind::host) return {allocate_bits(num_bits), num_bits};
  return {ctx.allocate(checked_size_bytes(num_bits), memory), num_bits};
}

bits operator&(view a, view b) { return combine("operator&", a, b, std::bit_and{}); }

bits operator|(view a, view b) { return combine("operator|", a, b, std::bit_or{}); }

bits operator~(view source) {
  return combine("operator~", source, source, [](std::byte byte, auto) { return ~byte; });
}

bits copy_to(context& ctx, view source, memory_kind memory) {
  require_valid("copy_to", source);
  bits copy = bits::uninitialized(ctx, source.size(), memory);
  ctx.copy(source.bytes(), copy.bytes());
  return copy;
}

}  // namespace densefold::bitmap
