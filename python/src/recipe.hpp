#pragma once

#include <nanobind/ndarray.h>

#include <vector>

#include "bindings.hpp"
#include "densefold/events/filter.hpp"
#include "densefold/events/representation.hpp"

namespace densefold::python {

/// A representation's options, which keep alive the arrays that they borrow.
struct recipe {
  memory_kind memory() const {
    return std::visit([](const auto& each) { return each.memory.value_or(memory_kind::host); },
                      options);
  }

  events::representation options;
  std::vector<nb::ndarray<nb::ro>> loans{};
};

}  // namespace densefold::python
