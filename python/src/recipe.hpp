#pragma once

#include <nanobind/ndarray.h>

#include <vector>

#include "bindings.hpp"
#include "densefold/events/filter.hpp"
#include "events/representations/descriptor.hpp"

namespace densefold::python {

/// A representation's options, which keep alive the arrays that they borrow.
struct recipe {
  memory_kind memory() const {
    return detail::shared_in(options).memory.value_or(memory_kind::host);
  }

  events::representation options;
  std::vector<nb::ndarray<nb::ro>> loans{};
};

}  // namespace densefold::python
