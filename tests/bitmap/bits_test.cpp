// The packed bitmap, shadowed by a string of '0's and '1's.

#include <algorithm>
#include <random>

#include "densefold/bitmap.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace bitmap;

void expect_same(view actual, const std::string& expected) {
  std::vector<std::uint64_t> ones;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(actual.test(i), expected[i] == '1') << "bit " << i << " of " << expected;
    if (expected[i] == '1') ones.push_back(i);
  }
  EXPECT_EQ(to_string(actual), expected);
  EXPECT_EQ(actual.indices(), ones);
  EXPECT_EQ(actual.popcount(), ones.size());
  EXPECT_EQ(actual.count_leading_zeros(), std::min(expected.find('1'), expected.size()));
  EXPECT_EQ(actual.count_leading_ones(), std::min(expected.find('0'), expected.size()));
}

TEST(bitmap_bits, edits_and_operators_agree_with_a_string) {
  std::mt19937_64 random(1);
  for (const std::size_t size : {0, 1, 7, 8, 9, 63, 64, 65, 128, 200}) {
    bits actual(size);
    std::string expected(size, '0');
    for (int round = 0; round < 40; ++round) {
      const bits before = bits::from_string(expected);
      std::string both = expected;
      std::string either = expected;
      const std::size_t begin = round % 4 == 0 ? 0 : random() % (size + 1);
      const std::size_t end = round % 5 == 0 ? size : begin + random() % (size + 1 - begin);
      const bool value = random() % 2 == 0;
      value ? actual.set_range(begin, end) : actual.clear_range(begin, end);
      expected.replace(begin, end - begin, end - begin, value ? '1' : '0');
      expect_same(actual, expected);
      EXPECT_EQ(actual == before, expected == both);

      std::string inverse = expected;
      for (std::size_t i = 0; i < size; ++i) {
        both[i] = std::min(both[i], expected[i]);
        either[i] = std::max(either[i], expected[i]);
        inverse[i] = expected[i] == '1' ? '0' : '1';
      }
      expect_same(actual & before, both);
      expect_same(actual | before, either);
      expect_same(~actual, inverse);
    }
  }
}

TEST(bitmap_bits, bytes_are_little_endian_and_spare_bits_are_ignored) {
  std::array<std::uint8_t, 2> bytes = {0x03, 0xF2};
  const mutable_view twelve(bytes.data(), 12);
  expect_same(twelve, "110000000100");
  EXPECT_EQ(twelve, bits::from_string("110000000100"));
  EXPECT_NE(twelve, bits::from_string("1100000001000"));
  EXPECT_EQ((twelve | twelve).data()[1], std::byte{0x02});
  EXPECT_EQ((~twelve).data()[1], std::byte{0x0D});
  twelve.clear(1);
  twelve.set(11);
  EXPECT_EQ(bytes, (std::array<std::uint8_t, 2>{0x01, 0xFA}));
  bytes = {0xFF, 0xFF};
  EXPECT_EQ(twelve.count_leading_ones(), 12);
}

TEST(bitmap_bits, a_move_leaves_an_empty_bitmap) {
  bits source = bits::from_string("101");
  const bits target = std::move(source);
  EXPECT_EQ(to_string(target), "101");
  EXPECT_EQ(source.size(), 0);  // NOLINT(bugprone-use-after-move, clang-analyzer-cplusplus.Move)
}

// LMCache/LMCache#2563: rounding up to bytes wrapped around.
TEST(bitmap_bits, a_size_that_would_wrap_fails) {
  EXPECT_TRUE(fails_with<limit_error>({"2^60"}, [] { return bits(UINT64_MAX); }));
  EXPECT_TRUE(fails_with<limit_error>({"cannot allocate"}, [] { return bits(max_bits); }));
}

TEST(bitmap_bits, misuse_is_refused) {
  bits five(5);
  EXPECT_TRUE(fails_with<argument_error>({"bit 5 among 5"}, [&] { five.test(5); }));
  EXPECT_TRUE(fails_with<argument_error>({"[5, 6)", "5 bits"}, [&] { five.set(5); }));
  EXPECT_TRUE(fails_with<argument_error>({"5 bits"}, [&] { five.clear(UINT64_MAX); }));
  EXPECT_TRUE(fails_with<argument_error>({"[3, 2)"}, [&] { five.set_range(3, 2); }));
  EXPECT_TRUE(fails_with<argument_error>({"8 bits", "5"}, [&] { return five | bits(8); }));
  EXPECT_TRUE(fails_with<argument_error>({"character 1", "x"}, [] { bits::from_string("1x"); }));
  EXPECT_TRUE(fails_with<argument_error>(
      {"device memory", "copy_to"}, [&] { view(five.data(), 5, memory_kind::device).popcount(); }));
}

}  // namespace
}  // namespace densefold::test
