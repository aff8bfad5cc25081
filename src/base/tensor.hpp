#pragma once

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

}  // namespace densefold::detail
