#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace densefold::test {

/// An output full of junk, between guards that are checked when it is destroyed.
class guarded_bytes {
 public:
  /// The output begins `misalignment` bytes past a multiple of 16.
  explicit guarded_bytes(std::size_t size, std::size_t misalignment = 0)
      : all_(guard_bytes + misalignment + size + guard_bytes, junk),
        output_(all_.data() + guard_bytes + misalignment, size) {}
  guarded_bytes(const guarded_bytes&) = delete;
  guarded_bytes& operator=(const guarded_bytes&) = delete;

  ~guarded_bytes() {
    const auto is_junk = [](std::byte value) { return value == junk; };
    EXPECT_TRUE(std::all_of(all_.data(), output_.data(), is_junk)) << "wrote before the output";
    EXPECT_TRUE(std::all_of(all_.end() - guard_bytes, all_.end(), is_junk)) << "wrote past it";
  }

  std::span<std::byte> bytes() { return output_; }

 private:
  static constexpr std::size_t guard_bytes = 256;
  static constexpr std::byte junk{0xA7};

  std::vector<std::byte> all_;
  std::span<std::byte> output_;
};

}  // namespace densefold::test
