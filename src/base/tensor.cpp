#include "densefold/tensor.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "densefold/context.hpp"

namespace densefold {

using detail::fail;

extents::extents(std::span<const std::int64_t> sizes) : rank_(sizes.size()), num_elements_(1) {
  // Leaves room to multiply by an element's size.
  constexpr std::uint64_t max_elements = std::uint64_t{1} << 60;
  if (rank_ > max_rank) {
    fail<argument_error>("a tensor has at most ", max_rank, " axes, not ", rank_);
  }
  std::ranges::copy(sizes, sizes_.begin());
  for (const std::int64_t size : sizes) {
    if (size < 0) fail<argument_error>("the shape ", to_string(*this), " has a negative size");
    if (__builtin_mul_overflow(num_elements_, size, &num_elements_) ||
        num_elements_ > max_elements) {
      fail<limit_error>("the shape ", to_string(*this), " has more than 2^60 elements");
    }
  }
}

std::string to_string(const extents& shape) {
  std::string text = "(";
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (axis > 0) text += ", ";
    text += std::to_string(shape[axis]);
  }
  return text + ")";
}

tensor::tensor(context& ctx, const extents& shape, densefold::dtype type, memory_kind memory)
    : storage_(ctx.allocate(shape.num_elements() * size_of(type), memory)),
      shape_(shape),
      dtype_(type) {}

void tensor::require_on_host(densefold::dtype type) const {
  if (type != dtype_) {
    fail<argument_error>("the tensor holds ", to_string(dtype_), ", not ", to_string(type));
  }
  if (memory() == memory_kind::device) {
    fail<argument_error>("the tensor is in device memory; bring it to the host with copy_to");
  }
}

tensor copy_to(context& ctx, const tensor_view& source, memory_kind memory) {
  tensor copy(ctx, source.shape, source.dtype, memory);
  ctx.copy(source.bytes(), copy.bytes());
  return copy;
}

}  // namespace densefold
