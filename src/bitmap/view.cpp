#include "densefold/bitmap/view.hpp"

#include <bit>

#include "bitmap/checks.hpp"
#include "core/bit_words.hpp"

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

std::uint64_t word_at(const view& source, std::uint64_t index) {
  return word_of(source.data(), source.size(), index);
}

/// The first index at which `source` differs from `filler`, or its size.
std::uint64_t count_leading(const view& source, std::uint64_t filler) {
  for (std::uint64_t i = 0; i < words_for(source.size()); ++i) {
    const std::uint64_t differences = word_at(source, i) ^ filler;
    if (differences != 0) return 64 * i + std::countr_zero(differences);
  }
  return source.size();
}

void fill(const char* call, const mutable_view& target, std::uint64_t begin, std::uint64_t end,
          bool value) {
  require_on_host(call, target);
  if (begin > end || end > target.size()) {
    fail<argument_error>(call, ": [", begin, ", ", end, ") is not a range within ", target.size(),
                         " bits");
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
  std::uint64_t count = 0;
  for (std::uint64_t i = 0; i < words_for(size_); ++i) count += std::popcount(word_at(*this, i));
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
  std::string text(source.size(), '0');
  for (const std::uint64_t index : source.indices()) text[index] = '1';
  return text;
}

}  // namespace densefold::bitmap
