#include "densefold/bitmap/bits.hpp"

#include <algorithm>
#include <functional>

#include "bitmap/checks.hpp"
#include "core/bit_words.hpp"
#include "core/host_memory.hpp"

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

std::uint64_t checked_size_bytes(std::uint64_t num_bits) {
  require_within_limit("bitmap", num_bits);
  return bytes_for(num_bits);
}

template <class Operator>
bits combine(const char* call, view a, view b, Operator combine_words) {
  require_on_host(call, a);
  require_on_host(call, b);
  require_size(call, "the second bitmap", b, a.size());
  bits result(a.size());
  std::byte* const out = mutable_view(result).data();
  for (std::uint64_t i = 0; i < words_for(a.size()); ++i) {
    const std::uint64_t remaining = a.size() - 64 * i;
    const std::uint64_t word =
        combine_words(word_of(a.data(), a.size(), i), word_of(b.data(), b.size(), i));
    store_word(word & low_bits(remaining), out + 8 * i, bytes_for(remaining));
  }
  return result;
}

}  // namespace

bits::bits(std::uint64_t num_bits) : bits(allocate_host(checked_size_bytes(num_bits)), num_bits) {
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
  return {ctx.allocate(checked_size_bytes(num_bits), memory), num_bits};
}

bits operator&(view a, view b) { return combine("operator&", a, b, std::bit_and{}); }

bits operator|(view a, view b) { return combine("operator|", a, b, std::bit_or{}); }

bits operator~(view source) {
  return combine("operator~", source, source, [](std::uint64_t word, auto) { return ~word; });
}

bits copy_to(context& ctx, view source, memory_kind memory) {
  require_valid("copy_to", source);
  bits copy = bits::uninitialized(ctx, source.size(), memory);
  ctx.copy(source.bytes(), copy.bytes());
  return copy;
}

}  // namespace densefold::bitmap
