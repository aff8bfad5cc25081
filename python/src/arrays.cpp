#include "arrays.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "base/errors.hpp"
#include "dispatch/backends.hpp"

namespace densefold::python {
namespace {

using detail::fail;
using nb::dlpack::dtype_code;

struct device_tensor {
  mutable_tensor_view values;
  nb::object owner;
  int device = 0;
};

struct sized_column {
  events::column values;
  std::uint64_t size = 0;
  memory_kind memory = memory_kind::host;
};

nb::dlpack::dtype to_dlpack(dtype type) {
  const dtype_code code = type == dtype::boolean ? dtype_code::Bool
                          : is_float(type)       ? dtype_code::Float
                          : type < dtype::uint8  ? dtype_code::Int
                                                 : dtype_code::UInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

dtype from_dlpack(nb::dlpack::dtype wanted, std::string_view what) {
  for (int i = 0; i <= static_cast<int>(dtype::float16); ++i) {
    if (const auto type = static_cast<dtype>(i); to_dlpack(type) == wanted) return type;
  }
  fail<argument_error>(what, " has a ", int{wanted.bits},
                       "-bit type that is not an integer, bool, float16, float32 or float64");
}

/// Tells only host from device. The library asks CUDA what kind the memory really is.
memory_kind memory_of(int device_type, std::string_view what) {
  switch (device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value: return memory_kind::host;
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: return memory_kind::device;
    default:
      fail<argument_error>(what, " is on a DLPack device of type ", device_type,
                           "; expected the CPU or CUDA");
  }
}

/// Reads a `struct` format code. Unset unless it is a native integer, bool, float32 or float64.
std::optional<dtype> element_type_of(const Py_buffer& buffer) {
  static_assert(std::endian::native == std::endian::little);
  std::string_view format = buffer.format != nullptr ? buffer.format : "B";
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  if (format == "?") return dtype::boolean;
  if (format == "f") return dtype::float32;
  if (format == "d") return dtype::float64;
  if (format.size() != 1 || format.find_first_of("bhilqBHILQ") != 0) return std::nullopt;
  const dtype narrowest = format[0] >= 'a' ? dtype::int8 : dtype::uint8;
  return static_cast<dtype>(static_cast<int>(narrowest) +
                            std::countr_zero(static_cast<std::size_t>(buffer.itemsize)));
}

std::optional<sized_column> column_at(const void* data, dtype type, std::uint64_t size,
                                      std::int64_t stride_bytes, memory_kind memory) {
  if (size <= 1) stride_bytes = size_of(type);
  if (stride_bytes < size_of(type) || stride_bytes > UINT32_MAX) return std::nullopt;
  return sized_column{{data, type, static_cast<std::uint32_t>(stride_bytes)}, size, memory};
}

std::optional<sized_column> borrow_column(nb::handle source, array_loan& loan) {
  if (PyCapsule_CheckExact(source.ptr())) {
    const auto& tensor = loan.tensor = nb::cast<nb::ndarray<nb::ro>>(source, false);
    if (tensor.ndim() != 1) return std::nullopt;
    const dtype type = from_dlpack(tensor.dtype(), "a column");
    return column_at(tensor.data(), type, tensor.shape(0), tensor.stride(0) * size_of(type),
                     memory_of(tensor.device_type(), "a column"));
  }
  Py_buffer& buffer = loan.buffer;
  if (PyObject_GetBuffer(source.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::optional<dtype> type = element_type_of(buffer);
  if (!type || buffer.ndim != 1 || buffer.strides == nullptr) return std::nullopt;
  return column_at(buffer.buf, *type, buffer.shape[0], buffer.strides[0], memory_kind::host);
}

std::optional<borrowed_events> borrow(nb::handle t, nb::handle x, nb::handle y, nb::handle p) {
  borrowed_events result{.view = {}, .loans = std::make_shared<std::array<array_loan, 4>>()};
  events::view& view = result.view;
  const std::array sources{t, x, y, p};
  const std::array targets{&view.t, &view.x, &view.y, &view.p};
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (targets[i] == &view.y && y.is_none()) continue;
    const std::optional<sized_column> column = borrow_column(sources[i], (*result.loans)[i]);
    if (!column) return std::nullopt;
    // Leave a float t or p on the host to the Python layer, whose error says how to convert it.
    const bool is_coordinate = targets[i] == &view.x || targets[i] == &view.y;
    if (is_float(column->values.dtype) && !is_coordinate && column->memory == memory_kind::host) {
      return std::nullopt;
    }
    if (i > 0 && column->size != view.size) {
      fail<argument_error>("the columns differ in length: t has ", view.size, " values and ",
                           "txyp"[i], " has ", column->size);
    }
    *targets[i] = column->values;
    view.size = column->size;
    view.memory = column->memory;
  }
  return result;
}

borrowed_events part_of(const borrowed_events& whole, std::uint64_t start, std::uint64_t stop) {
  if (start > stop || stop > whole.view.size) {
    fail<argument_error>("there are no events ", start, " to ", stop, " among ", whole.view.size);
  }
  borrowed_events part = whole;
  for (events::column* each : {&part.view.t, &part.view.x, &part.view.y, &part.view.p}) {
    each->data = static_cast<const std::byte*>(each->data) + start * each->stride_bytes;
  }
  part.view.size = stop - start;
  return part;
}

template <class Framework>
nb::object export_as(const mutable_tensor_view& values, nb::handle owner, int device_type,
                     int device) {
  std::array<std::size_t, extents::max_rank> shape{};
  std::ranges::copy(values.shape, shape.begin());
  return nb::ndarray<Framework>(values.data, values.shape.rank(), shape.data(), owner, nullptr,
                                to_dlpack(values.dtype), device_type, device)
      .cast();
}

}  // namespace

borrowed_output::borrowed_output(nb::handle array) {
  if (!nb::try_cast(array, loan, false)) {
    fail<argument_error>("out must be a writable array of numbers in the machine's byte order");
  }
  view = {loan.data(), extents(std::span(loan.shape_ptr(), loan.ndim())),
          from_dlpack(loan.dtype(), "out"), memory_of(loan.device_type(), "out")};
  std::int64_t row_major_stride = 1;
  for (std::size_t axis = loan.ndim(); axis-- > 0; row_major_stride *= view.shape[axis]) {
    if (view.shape[axis] > 1 && loan.size() > 0 && loan.stride(axis) != row_major_stride) {
      fail<argument_error>("out must be contiguous, in row-major order");
    }
  }
}

tensor_view view_of(const host_array& array, std::string_view what) {
  return {array.data(), extents(std::span(array.shape_ptr(), array.ndim())),
          from_dlpack(array.dtype(), what)};
}

nb::object to_python(tensor values, int device) {
  const memory_kind memory = values.memory();
  const auto [kept, owner] = give_to_python(std::move(values), memory);
  return to_python(*kept, owner, device);
}

nb::object to_python(const mutable_tensor_view& values, nb::handle owner, int device) {
  if (values.memory == memory_kind::device) {
    return nb::cast(device_tensor{values, nb::borrow(owner), device});
  }
  return export_as<nb::numpy>(values, owner, nb::device::cpu::value, 0);
}

nb::list to_python(events::stored columns, int device) {
  const memory_kind memory = events::view(columns).memory;
  const auto [kept, owner] = give_to_python(std::move(columns), memory);
  const events::view view = *kept;
  nb::list arrays;
  for (const events::column* each : {&view.t, &view.x, &view.y, &view.p}) {
    const mutable_tensor_view values{const_cast<void*>(each->data),
                                     {static_cast<std::int64_t>(view.size)},
                                     each->dtype,
                                     view.memory};
    const bool is_missing = each == &view.y && each->data == nullptr && view.size > 0;
    arrays.append(is_missing ? nb::none() : to_python(values, owner, device));
  }
  return arrays;
}

void bind_arrays(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<borrowed_events>(module, "View")
      .def("__len__", [](const borrowed_events& self) { return self.view.size; })
      .def("part", &part_of, "start"_a, "stop"_a);
  module.def("borrow", &borrow, "t"_a, "x"_a, "y"_a.none(), "p"_a,
             "Views buffers or DLPack capsules. None if one cannot be read where it lies.");

  module.def(
      "exporter_of",
      [](nb::handle array) {
        return export_as<nb::array_api>(borrowed_output(array).view, array, nb::device::cpu::value,
                                        0);
      },
      "array"_a, "Exports a NumPy array in any version of DLPack, which an older NumPy cannot.");

  module.def(
      "column_on_gpu",
      [](std::uintptr_t address, std::size_t size, std::int64_t stride, const host_array& like,
         nb::handle owner) {
        void* const data = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
        std::optional<int> device;
        if (size > 0) detail::locate_memory(data, memory_kind::device, device);
        return nb::ndarray<nb::array_api>(
                   data, 1, &size, owner, &stride, like.dtype(), nb::device::cuda::value,
                   device.value_or(detail::current_cuda_device().value_or(0)))
            .cast();
      },
      "address"_a, "size"_a, "stride"_a, "like"_a, "owner"_a,
      "Gives DLPack to device or managed memory. Its type is that of `like`.");

  nb::class_<device_tensor>(module, "DeviceTensor")
      .def_ro("device", &device_tensor::device)
      .def_prop_ro("shape",
                   [](const device_tensor& self) {
                     return std::vector(self.values.shape.begin(), self.values.shape.end());
                   })
      .def_prop_ro("dtype", [](const device_tensor& self) { return to_string(self.values.dtype); })
      .def("exporter", [](device_tensor& self) {
        return export_as<nb::array_api>(self.values, self.owner, nb::device::cuda::value,
                                        self.device);
      });
}

}  // namespace densefold::python
