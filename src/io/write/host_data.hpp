#pragma once

#include <string_view>

#include "base/errors.hpp"
#include "densefold/tensor.hpp"

namespace densefold::detail {

/// Writers read their data on the host. `call` opens the error.
inline void require_host_data(std::string_view call, memory_kind memory) {
  if (memory != memory_kind::device) return;
  fail<argument_error>(call, ": the data is in device memory; bring it to the host with copy_to");
}

}  // namespace densefold::detail
