// Reading and changing a bitmap on the host.

#include "densefold/bitmap/view.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "base/bit_words.hpp"
#include "bitmap/checks.hpp"

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

std::uint64_t word_at(const view& source, std::uint64_t index) {
  return word_of(source.data(), source.size(), index);
}

/// The first index at which `source` differs from `filler`, or its size.
std::uint64_t count_leading(const view& source, std::uint64_t filler) {
  std::uint64_t i = 0;
  while (i < source.size() / 64 && load_word(source.data() + 8 * i) == filler) ++i;
  if (i < words_for(source.size())) {
    const std::uint64_t differences = word_at(source, i) ^ filler;
    if (differences != 0) return 64 * i + std::countr_zero(differences);
  }
  return source.size();
}

/// Unlike `std::popcount` without a target's flags, this is inlined and vectorised.
std::uint64_t count_ones(std::uint64_t word) {
  word -= word >> 1 & all_ones / 3;
  word = (word & all_ones / 5) + (word >> 2 & all_ones / 5);
  word = (word + (word >> 4)) & all_ones / 17;
  for (const int shift : {8, 16, 32}) word += word >> shift;
  return word & 0x7F;
}

void fill(const char* call, const mutable_view& target, std::uint64_t begin, std::uint64_t end,
          bool value) {
  require_on_host(call, target);
  if (begin > end || end > target.size()) {
    fail<argument_error>(during(call), "[", begin, ", ", end, ") is not a range within ",
                         target.size(), " bits");
  }
  fill_bits(target.data(), begin, end, value);
}

}  // namespace

bool view::test(std::uint64_t index) const {
  require_on_host("test", *this);
  if (index >= size_) fail<argument_error>("test: there is no bit ", index, " among ", size_);
  return (data_[index / 8] >> (index % 8) & std::byte{1}) != std::byte{0};
}

std::uint64_t view::popcount() const {
  require_on_host("popcount", *this);
  const std::uint64_t whole_words = size_ / 64;
  std::uint64_t count = size_ % 64 == 0 ? 0 : count_ones(word_at(*this, whole_words));
  for (std::uint64_t i = 0; i < whole_words; ++i) count += count_ones(load_word(data_ + 8 * i));
  return count;
}

std::uint64_t view::count_leading_zeros() const {
  require_on_host("count_leading_zeros", *this);
  return count_leading(*this, 0);
}

std::uint64_t view::count_leading_ones() const {
  require_on_host("count_leading_ones", *this);
  return count_leading(*this, all_ones);
}

std::vector<std::uint64_t> view::indices() const {
  require_on_host("indices", *this);
  std::vector<std::uint64_t> ones;
  ones.reserve(popcount());
  for (std::uint64_t i = 0; i < words_for(size_); ++i) {
    for (std::uint64_t word = word_at(*this, i); word != 0; word &= word - 1) {
      ones.push_back(64 * i + std::countr_zero(word));
    }
  }
  return ones;
}

void mutable_view::set_range(std::uint64_t begin, std::uint64_t end) const {
  fill("set", *this, begin, end, true);
}

void mutable_view::clear_range(std::uint64_t begin, std::uint64_t end) const {
  fill("clear", *this, begin, end, false);
}

bool operator==(view a, view b) {
  require_on_host("operator==", a);
  require_on_host("operator==", b);
  if (a.size() != b.size()) return false;
  for (std::uint64_t i = 0; i < words_for(a.size()); ++i) {
    if (word_at(a, i) != word_at(b, i)) return false;
  }
  return true;
}

std::string to_string(view source) {
  require_on_host("to_string", source);
  static constexpr auto digits_of = [] {
    std::array<std::array<char, 8>, 256> table{};
    for (int i = 0; i < 8 * 256; ++i) table[i / 8][i % 8] = "01"[i / 8 >> i % 8 & 1];
    return table;
  }();
  std::string text(8 * source.size_bytes(), '0');
  char* out = text.data();
  for (const std::byte byte : std::span(source.data(), source.size_bytes())) {
    out = std::ranges::copy(digits_of[std::to_integer<int>(byte)], out).out;
  }
  text.resize(source.size());
  return text;
}

}  // namespace densefold::bitmap
