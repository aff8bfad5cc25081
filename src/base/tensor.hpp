#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "densefold/tensor.hpp"

namespace densefold::detail {

/// Item `index` along the first axis of a `tensor_view` or a `mutable_tensor_view`.
template <class View>
View item_of(const View& stack, std::uint64_t index) {
  using byte = std::conditional_t<std::is_same_v<View, tensor_view>, const std::byte, std::byte>;
  View item{nullptr, stack.shape.without_first(), stack.dtype, stack.memory};
  item.data = static_cast<byte*>(stack.data) + index * item.size_bytes();
  return item;
}

/// `size` items, along a new first axis.
inline extents stacked(std::uint64_t size, const extents& item) {
  std::array<std::int64_t, extents::max_rank + 1> sizes{static_cast<std::int64_t>(size)};
  std::ranges::copy(item, sizes.begin() + 1);
  return extents(std::span(sizes).first(item.rank() + 1));
}

}  // namespace densefold::detail
