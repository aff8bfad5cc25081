#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "densefold/context.hpp"

namespace densefold::detail {

/// How many bytes of tensors may be written for an input, unless the user has `chosen`. A slip such
/// as 50us for 50ms should not fill the disk, but a long recording may need terabytes.
inline std::uint64_t output_limit(std::optional<std::uint64_t> chosen, std::uint64_t input_bytes) {
  constexpr std::uint64_t plausible_growth = 100;
  return chosen.value_or(
      std::max(context_options{}.max_output_bytes, plausible_growth * input_bytes));
}

}  // namespace densefold::detail
