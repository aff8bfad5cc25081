#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "densefold/bitmap.hpp"

namespace densefold::test {

inline constexpr std::array all_layouts{bitmap::layout::chunk_major, bitmap::layout::group_major,
                                        bitmap::layout::rows};

/// An input with its right answers.
struct fold_case {
  bitmap::shape request;
  bitmap::bits found;
  bitmap::bits servable{};
  std::uint64_t hit = 0;
  bitmap::bits retained{};
};

struct key {
  std::uint64_t group, chunk, rank;
};

bitmap::bits make_bits(const bitmap::shape& request, const std::function<bool(key)>& is_set);

/// The definition, by brute force. It shares nothing with any backend.
fold_case solve(const bitmap::shape& request, bitmap::bits found);

/// Runs the `_into` form of every call that suits the layout, with junk in the input's spare bits
/// and padding, and guards around the outputs. All are `misalignment` bytes past a multiple of 16.
void check_every_call(context& ctx, const fold_case& expected, std::size_t misalignment = 0);

std::string describe(const bitmap::shape& request);

}  // namespace densefold::test
