#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "lmcache.hpp"

namespace densefold::python::lmcache {
namespace {

using bitmap::bits;
using namespace nb::literals;

bits with_prefix(std::uint64_t size, std::uint64_t prefix_bits) {
  bits result(size);
  result.set_range(0, std::min(prefix_bits, size));
  return result;
}

using pickled = nb::typed<nb::tuple, nb::bytes, int>;

/// Unlike `__getstate__`, this serves the oldest pickle protocols too.
nb::object reduce(nb::pointer_and_handle<bits> self) {
  const nb::bytes data(self.p->data(), self.p->size_bytes());
  return nb::make_tuple(nb::module_::import_("copyreg").attr("__newobj__"),
                        nb::make_tuple(self.h.type()), nb::make_tuple(data, self.p->size()));
}

bits unpickled(const pickled& state) {
  const auto data = nb::cast<nb::bytes>(state[0]);
  const auto size = nb::cast<std::uint64_t>(state[1]);
  const bitmap::view given(data.data(), size);
  if (size > bitmap::max_bits || data.size() != given.size_bytes()) {
    detail::fail<data_error>("a pickled Bitmap of ", size, " bits has ", data.size(), " bytes");
  }
  return resized(given, size);
}

void set_each(bits& self, const iterable_of<int>& indices) {
  const auto positions =
      convert_each<std::uint64_t>(nb::tuple(indices), "indices must be unsigned 64-bit integers");
  std::byte* const bytes = bitmap::mutable_view(self).data();
  for (const std::uint64_t index : positions) {
    if (index < self.size()) bytes[index / 8] |= std::byte{1} << (index % 8);
  }
}

nb::list gather(const bits& self, const nb::sequence& items) {
  nb::list chosen;
  for (const std::uint64_t i : prefix_of(self, nb::len(items)).indices()) chosen.append(items[i]);
  return chosen;
}

int export_bytes(PyObject* self, Py_buffer* exported, int flags) {
  if (!nb::inst_ready(self)) {
    exported->obj = nullptr;
    PyErr_SetString(PyExc_BufferError, "the Bitmap has not been initialised");
    return -1;
  }
  const mutable_bytes_view bytes = nb::inst_ptr<bits>(self)->bytes();
  void* const address = bytes.size == 0 ? static_cast<void*>(self) : bytes.data;  // Never null.
  return PyBuffer_FillInfo(exported, self, address, static_cast<Py_ssize_t>(bytes.size), 0, flags);
}

constexpr const char* bitmap_doc =
    R"(A fixed number of bits. Writes past the end are ignored, and reads there give False.

As a writable buffer, bit i is in byte i // 8 with weight 1 << i % 8.)";

}  // namespace

bits resized(const bitmap::view& source, std::uint64_t size) {
  const bitmap::view kept = prefix_of(source, size);
  bits result = bits::uninitialized(shared_context(), size);
  std::byte* const bytes = bitmap::mutable_view(result).data();
  std::copy_n(kept.data(), kept.size_bytes(), bytes);
  bitmap::mutable_view(bytes, 8 * result.size_bytes())
      .clear_range(kept.size(), 8 * result.size_bytes());
  return result;
}

void bind_bitmap(nb::module_& module) {
  static const std::array slots{
      PyType_Slot{Py_bf_getbuffer, reinterpret_cast<void*>(export_bytes)},
      PyType_Slot{Py_tp_hash, reinterpret_cast<void*>(PyObject_HashNotImplemented)}, PyType_Slot{}};
  nb::class_<bits> type(module, "Bitmap", bitmap_doc, nb::type_slots(slots.data()),
                        nb::is_weak_referenceable(), nb::pooled());

  type.def(
          "__init__",
          [](bits* self, std::uint64_t size, std::uint64_t prefix_bits) {
            new (self) bits(with_prefix(size, prefix_bits));
          },
          "size"_a, "prefix_bits"_a = 0, "The first `prefix_bits` bits are set.")
      .def(
          "copy", [](const bits& self) { return resized(self, self.size()); },
          "An independent duplicate.")
      .def("__reduce__", &reduce, nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"))
      .def("__setstate__",
           [](bits& self, const pickled& state) { new (&self) bits(unpickled(state)); });

#if PY_VERSION_HEX < 0x030C0000
  // Type checkers know a buffer by this, which later versions of Python make from the slot.
  type.def(
      "__buffer__", [](nb::handle self, int) { return nb::memoryview(self); },
      nb::sig("def __buffer__(self, flags: int, /) -> memoryview"));
#endif

  type.def(
          "set",
          [](bits& self, std::uint64_t index) {
            if (index < self.size()) self.set(index);
          },
          "index"_a)
      .def(
          "clear",
          [](bits& self, std::uint64_t index) {
            if (index < self.size()) self.clear(index);
          },
          "index"_a)
      .def("batched_set", &set_each, "indices"_a, "Sets each of these bits.")
      .def(
          "set_range",
          [](bits& self, std::uint64_t start, std::uint64_t end) {
            end = std::min(end, self.size());
            self.set_range(std::min(start, end), end);
          },
          "start"_a, "end"_a, "Sets the bits from `start` up to, but not including, `end`.");

  type.def(
          "test",
          [](const bits& self, std::uint64_t index) {
            return index < self.size() && self.test(index);
          },
          "index"_a)
      .def("size", &bits::size, "The number of bits.")
      .def("__len__", &bits::size)
      .def("popcount", &bits::popcount, "The number of set bits.")
      .def("count_leading_zeros", &bits::count_leading_zeros,
           "The index of the first set bit, or the size.")
      .def("count_leading_ones", &bits::count_leading_ones,
           "The index of the first clear bit, or the size.")
      .def(
          "highest_set_bit",
          [](const bits& self) { return bitmap::highest_set_bit(shared_context(), self); },
          "The index of the last set bit, or -1.")
      .def("get_indices_list", &bits::indices, "The indices of the set bits, ascending.")
      .def(
          "get_indices_set", [](const bits& self) { return nb::set(nb::cast(self.indices())); },
          nb::sig("def get_indices_set(self) -> typing.Set[int]"))
      .def("gather", &gather, "items"_a,
           nb::sig("def gather(self, items: collections.abc.Sequence[typing.Any]) -> "
                   "list[typing.Any]"),
           "The items whose bits are set.")
      .def("__repr__", [](const bits& self) { return to_string(self); });

  // The shorter operand gives the size.
  type.def(
          "__and__",
          [](const bits& a, const bits& b) {
            return prefix_of(a, b.size()) & prefix_of(b, a.size());
          },
          "other"_a, nb::is_operator())
      .def(
          "__or__",
          [](const bits& a, const bits& b) {
            return prefix_of(a, b.size()) | prefix_of(b, a.size());
          },
          "other"_a, nb::is_operator())
      .def("__invert__", [](const bits& self) { return ~self; })
      .def(
          "__eq__", [](const bits& a, const bits& b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"));
}

}  // namespace densefold::python::lmcache
