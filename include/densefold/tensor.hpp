#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "densefold/dtype.hpp"
#include "densefold/memory.hpp"

#pragma GCC visibility push(default)
namespace densefold {

class context;

/// The sizes of a tensor's axes, outermost first.
class extents {
 public:
  static constexpr std::size_t max_rank = 6;

  /// No axes and no elements.
  extents() = default;
  /// Throws if there are too many axes, a size is negative, or the product passes 2^60.
  explicit extents(std::span<const std::int64_t> sizes);
  extents(std::initializer_list<std::int64_t> sizes)
      : extents(std::span(sizes.begin(), sizes.size())) {}

  std::size_t rank() const { return rank_; }
  std::uint64_t num_elements() const { return num_elements_; }
  std::int64_t operator[](std::size_t axis) const { return sizes_[axis]; }
  const std::int64_t* begin() const { return sizes_.data(); }
  const std::int64_t* end() const { return sizes_.data() + rank_; }
  /// The shape of one item along the first axis.
  extents without_first() const { return extents(std::span(begin() + (rank_ > 0 ? 1 : 0), end())); }
  bool operator==(const extents&) const = default;

 private:
  std::array<std::int64_t, max_rank> sizes_{};
  std::size_t rank_ = 0;
  std::uint64_t num_elements_ = 0;
};

/// As in "(5, 720, 1280)".
std::string to_string(const extents& shape);

/// A borrowed row-major array. `data` is aligned to its element and needs no padding.
struct tensor_view {
  const void* data = nullptr;
  extents shape{};
  densefold::dtype dtype = dtype::float32;
  memory_kind memory = memory_kind::host;

  std::uint64_t size_bytes() const { return shape.num_elements() * size_of(dtype); }
  bytes_view bytes() const { return {data, size_bytes(), memory}; }
};

/// The same, but writable.
struct mutable_tensor_view {
  void* data = nullptr;
  extents shape{};
  densefold::dtype dtype = dtype::float32;
  memory_kind memory = memory_kind::host;

  std::uint64_t size_bytes() const { return shape.num_elements() * size_of(dtype); }
  mutable_bytes_view bytes() const { return {data, size_bytes(), memory}; }
  operator tensor_view() const { return {data, shape, dtype, memory}; }
};

/// Owns a row-major array. Move-only. It may outlive its context.
class tensor {
 public:
  tensor() = default;
  /// Allocates without initialising.
  tensor(context& ctx, const extents& shape, densefold::dtype type,
         memory_kind memory = memory_kind::host);

  const extents& shape() const { return shape_; }
  densefold::dtype dtype() const { return dtype_; }
  memory_kind memory() const { return storage_.memory(); }
  mutable_bytes_view bytes() DENSEFOLD_BORROWED { return storage_.bytes(); }
  bytes_view bytes() const DENSEFOLD_BORROWED { return storage_.bytes(); }
  operator mutable_tensor_view() & { return {storage_.data(), shape_, dtype_, memory()}; }
  operator tensor_view() const& DENSEFOLD_BORROWED {
    return {storage_.data(), shape_, dtype_, memory()};
  }

  /// The elements. Throws `argument_error` if they are not `T`s, or are in device memory.
  template <class T>
  std::span<T> values() & {
    require_on_host(dtype_of<T>());
    return {static_cast<T*>(storage_.data()), storage_.size_bytes() / sizeof(T)};
  }
  template <class T>
  std::span<const T> values() const& {
    require_on_host(dtype_of<T>());
    return {static_cast<const T*>(storage_.data()), storage_.size_bytes() / sizeof(T)};
  }
  template <class T>
  void values() && = delete;

 private:
  void require_on_host(densefold::dtype type) const;

  storage storage_;
  extents shape_;
  densefold::dtype dtype_ = dtype::float32;
};

/// A copy in another kind of memory. Blocks.
tensor copy_to(context& ctx, const tensor_view& source, memory_kind memory);

}  // namespace densefold
#pragma GCC visibility pop
