// Binds the index, for densefold.bitmap.

#include "densefold/bitmap/index.hpp"

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <string_view>

#include "base/errors.hpp"
#include "engine.hpp"

namespace densefold::python {
namespace {

using hash_list = std::vector<std::uint64_t>;

/// Work on this many hashes takes about 0.1 ms, and so is worth releasing the GIL for.
constexpr std::size_t many_hashes = 1 << 13;

/// An integer, with or without a sign; or a digest, of which vLLM takes the last 8 bytes.
std::uint64_t hash_from(nb::handle item, std::size_t place) {
  if (PyBytes_Check(item.ptr()) && Py_SIZE(item.ptr()) >= 8) {
    std::uint64_t big_endian = 0;
    std::memcpy(&big_endian, PyBytes_AsString(item.ptr()) + Py_SIZE(item.ptr()) - 8, 8);
    return __builtin_bswap64(big_endian);
  }
  const nb::object number = nb::steal(PyNumber_Index(item.ptr()));
  if (number.is_valid() && !PyBool_Check(item.ptr())) {
    int overflow = 0;
    const std::int64_t with_sign = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
    const std::uint64_t hash = overflow == 0 ? with_sign : PyLong_AsUnsignedLongLong(number.ptr());
    if (PyErr_Occurred() == nullptr) return hash;
  }
  PyErr_Clear();
  detail::fail<argument_error>("hashes[", place, "] is ",
                               std::string_view(nb::repr(item).c_str()).substr(0, 60),
                               "; expected an integer that fits 64 bits, or 8 or more bytes");
}

/// A copy, so that no other thread can change it while the GIL is released.
hash_list hashes_from(nb::handle given) {
  if (PyObject_CheckBuffer(given.ptr()) != 0) {
    array_loan lent;
    const Py_buffer& buffer = lent.buffer;
    if (PyObject_GetBuffer(given.ptr(), &lent.buffer, PyBUF_ND | PyBUF_FORMAT) != 0) {
      PyErr_Clear();
    } else if (buffer.ndim == 1 && buffer.itemsize == 8 && std::strlen(buffer.format) == 1 &&
               std::strchr("lLqQ", buffer.format[0]) != nullptr) {
      hash_list hashes(buffer.shape[0]);
      if (!hashes.empty()) std::memcpy(hashes.data(), buffer.buf, buffer.len);
      return hashes;
    }
  }
  const bool is_text =
      PyBytes_Check(given.ptr()) || PyByteArray_Check(given.ptr()) || PyUnicode_Check(given.ptr());
  const nb::object items = is_text ? nb::object() : nb::steal(PyObject_GetIter(given.ptr()));
  if (!items.is_valid()) {
    PyErr_Clear();
    detail::fail<argument_error>("hashes is of the type ", nb::inst_name(given).c_str(),
                                 "; expected a list or an array of them");
  }
  hash_list hashes;
  for (const nb::handle item : items) hashes.push_back(hash_from(item, hashes.size()));
  return hashes;
}

template <void (bitmap::index::*Change)(std::size_t, std::size_t, std::span<const std::uint64_t>)>
void change_blocks(bitmap::index& self, std::size_t worker, std::size_t group, nb::handle given) {
  const hash_list hashes = hashes_from(given);
  const gil_released released(hashes.size() >= many_hashes);
  (self.*Change)(worker, group, hashes);
}

void apply_events(bitmap::index& self, std::size_t worker,
                  const std::vector<std::tuple<int, std::size_t, nb::object>>& given) {
  std::vector<hash_list> hashes;
  hashes.reserve(given.size());
  std::vector<bitmap::cache_event> events;
  events.reserve(given.size());
  std::size_t work = 0;
  for (const auto& [number, group, listed] : given) {
    const auto kind = static_cast<enum bitmap::cache_event::kind>(number);
    events.push_back({kind, group, hashes.emplace_back(hashes_from(listed))});
    work += kind == bitmap::cache_event::kind::cleared ? many_hashes : hashes.back().size();
  }
  const gil_released released(work >= many_hashes);
  self.apply(worker, events);
}

/// The lists are equally long, and `hits` is a contiguous (prompts, workers) array.
void find_fleet_hits(const bitmap::index& self, engine& on, const std::vector<nb::object>& given,
                     const std::vector<std::uint64_t>& num_tokens,
                     const std::vector<std::uint64_t>& cap_tokens, nb::handle hits) {
  std::vector<hash_list> hashes(given.size());
  std::vector<bitmap::hashed_prompt> prompts(given.size());
  std::size_t work = 0;
  for (std::size_t i = 0; i < given.size(); ++i) {
    hashes[i] = hashes_from(given[i]);
    prompts[i] = {hashes[i], num_tokens[i], cap_tokens[i]};
    work += (hashes[i].size() + 1) * (1 + self.num_workers() / 256);
  }
  const borrowed_output out(hits);
  // Not `interruptible`: that takes the GIL, whose holder may be waiting for the index's lock.
  const gil_released released(on.always_waits || work >= many_hashes);
  self.find_hits_into(on.ctx, prompts,
                      {static_cast<std::uint64_t*>(out.view.data), out.loan.size()});
}

}  // namespace

void bind_index(nb::module_& module) {
  module.attr("MAX_INDEX_BYTES") = bitmap::index_options{}.max_bytes;
  nb::class_<bitmap::index>(module, "Index")
      .def("__init__",
           [](bitmap::index* self, const bitmap::model& served, std::size_t num_workers,
              std::uint64_t hash_tokens, std::uint64_t max_bytes) {
             new (self) bitmap::index(served, num_workers, {hash_tokens, max_bytes});
           })
      .def_prop_ro("num_workers", &bitmap::index::num_workers)
      .def_prop_ro("hash_tokens", &bitmap::index::hash_tokens)
      .def_prop_ro("size_bytes", &bitmap::index::size_bytes)
      .def("num_blocks", &bitmap::index::num_blocks)
      .def("add", &change_blocks<&bitmap::index::add>, nb::arg(), nb::arg(), nb::arg().none())
      .def("remove", &change_blocks<&bitmap::index::remove>, nb::arg(), nb::arg(), nb::arg().none())
      .def("clear",
           [](bitmap::index& self, std::size_t worker) {
             const gil_released released;
             self.clear(worker);
           })
      .def("apply", &apply_events)
      .def("find_hits_into", &find_fleet_hits);
}

}  // namespace densefold::python
