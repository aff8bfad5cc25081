#pragma once

#include <string_view>

#include "core/event_operation.hpp"

namespace densefold::detail {

/// Throws the `data_error` that explains a backend's fault, and the ways out.
[[noreturn]] void throw_fault(std::string_view call, const accumulate_operation& op,
                              const event_fault& fault);

}  // namespace densefold::detail
