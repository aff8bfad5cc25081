#pragma once

// Python's arrays as the library's views, and the library's tensors as Python's arrays.

#include <nanobind/ndarray.h>

#include <array>
#include <memory>

#include "bindings.hpp"
#include "densefold/events/table.hpp"
#include "densefold/tensor.hpp"
#include "gil.hpp"

namespace densefold::python {

/// Holds an array that was borrowed through the buffer protocol or DLPack.
struct array_loan {
  array_loan() = default;
  array_loan(const array_loan&) = delete;
  array_loan& operator=(const array_loan&) = delete;
  ~array_loan() { PyBuffer_Release(&buffer); }

  Py_buffer buffer{};
  nb::ndarray<nb::ro> tensor;
};

/// Events in memory that Python lends for as long as this lives.
struct borrowed_events {
  events::view view;
  std::shared_ptr<std::array<array_loan, 4>> loans;
};

/// The caller's `out`, from the buffer protocol or a DLPack capsule.
struct borrowed_output {
  explicit borrowed_output(nb::handle array);

  nb::ndarray<> loan;
  mutable_tensor_view view;
};

using host_array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

tensor_view view_of(const host_array& array, std::string_view what);

/// A NumPy array, or a `DeviceTensor` if the values are on the GPU numbered `device`.
nb::object to_python(tensor values, int device);
/// The same, for values that last as long as `owner`.
nb::object to_python(const mutable_tensor_view& values, nb::handle owner, int device);
/// Such an array for each of t, x, y and p, which must be contiguous. None for a missing y.
nb::list to_python(events::stored columns, int device);

/// Moves `value` to the heap, where it stays for as long as the capsule does. If it owns CUDA's
/// memory, it is destroyed without the GIL.
template <class T>
std::pair<T*, nb::capsule> give_to_python(T value, memory_kind memory = memory_kind::host) {
  auto owned = std::make_unique<T>(std::move(value));
  const auto destroy = [](void* kept) noexcept { delete static_cast<T*>(kept); };
  const auto destroy_without_gil = [](void* kept) noexcept {
    const gil_released released;
    delete static_cast<T*>(kept);
  };
  nb::capsule owner(owned.get(), memory == memory_kind::host ? +destroy : +destroy_without_gil);
  return {owned.release(), std::move(owner)};
}

}  // namespace densefold::python
