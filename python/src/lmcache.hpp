#pragma once

// What densefold.lmcache needs beyond densefold::bitmap: LMCache's names, and its leniency.
//
// No call releases the GIL, since a fold of four million keys takes 20 microseconds. So each is
// atomic, as LMCache's are, and all threads can share one context.

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "bindings.hpp"
#include "densefold/bitmap.hpp"

namespace densefold::python::lmcache {

/// Unlike `nb::iterable`, this makes no iterator just to check the type, which slows short calls.
class unchecked_iterable : public nb::object {
  static bool is_anything(PyObject*) { return true; }
  NB_OBJECT_DEFAULT(unchecked_iterable, object, "collections.abc.Iterable", is_anything)
};

template <class T>
using iterable_of = nb::typed<unchecked_iterable, T>;

/// The CPU on one thread, whatever `DENSEFOLD_BACKEND` says.
context& shared_context();

/// A copy with exactly `size` bits: surplus ones are dropped, and missing ones are zero.
bitmap::bits resized(const bitmap::view& source, std::uint64_t size);

/// The first `size` bits, or all if there are fewer.
inline bitmap::view prefix_of(const bitmap::view& source, std::uint64_t size) {
  return {source.data(), std::min(size, source.size())};
}

/// Raises TypeError for an item that is not a `T`. It takes a tuple, which cannot change meanwhile.
template <class T, class Item = T>
std::vector<Item> convert_each(const nb::tuple& items, const char* expected) {
  std::vector<Item> converted;
  converted.reserve(items.size());
  for (const nb::handle item : items) {
    try {
      converted.push_back(nb::cast<T>(item));
    } catch (const nb::cast_error&) {
      nb::raise_type_error("%s; got %s", expected, nb::repr(item).c_str());
    }
  }
  return converted;
}

void bind_bitmap(nb::module_& module);
void bind_folds(nb::module_& module);

}  // namespace densefold::python::lmcache
