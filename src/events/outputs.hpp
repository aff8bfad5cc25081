#pragma once

// Checking the caller's tensors, and taking them apart.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "core/buffer.hpp"
#include "core/fail.hpp"
#include "core/tensor_items.hpp"
#include "densefold/tensor.hpp"

namespace densefold::detail {

/// `size` items, along a new first axis.
inline extents stacked(std::uint64_t size, const extents& item) {
  std::array<std::int64_t, extents::max_rank + 1> sizes{static_cast<std::int64_t>(size)};
  std::ranges::copy(item, sizes.begin() + 1);
  return extents(std::span(sizes).first(item.rank() + 1));
}

inline buffer buffer_of(const mutable_tensor_view& out) {
  return to_write(out.data, out.size_bytes(), out.memory);
}

inline void check_address(std::string_view call, std::string_view whose,
                          const tensor_view& values) {
  const auto address = reinterpret_cast<std::uintptr_t>(values.data);
  if (address != 0 && address % size_of(values.dtype) == 0) return;
  fail<argument_error>(call, ": the ", whose, " address is null, or not aligned for ",
                       to_string(values.dtype));
}

inline void check_output(std::string_view call, const mutable_tensor_view& out,
                         const extents& shape, dtype type) {
  if (out.shape != shape) {
    fail<argument_error>(call, ": the output's shape is ", to_string(out.shape), "; expected ",
                         to_string(shape));
  }
  if (out.dtype != type) {
    fail<argument_error>(call, ": the output is ", to_string(out.dtype),
                         ", but the options ask for ", to_string(type));
  }
  if (shape.num_elements() > 0) check_address(call, "output's", out);
}

}  // namespace densefold::detail
