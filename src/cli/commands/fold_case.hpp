#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "densefold/bitmap/shape.hpp"
#include "densefold/bitmap/view.hpp"

namespace densefold::cli {

/// One line of the input of `densefold fold`.
struct fold_case {
  bitmap::shape request;
  std::vector<std::uint8_t> found_bytes;

  bitmap::view found() const { return {found_bytes.data(), num_bits(request)}; }
  /// Whether a bit is set in the padding of a row, or of the whole. It stands for no key.
  bool has_spare_bits() const;
};

/// Throws an `error` that names the key at fault. Unknown keys are ignored.
fold_case parse_fold_case(const nlohmann::json& object);

/// Two lower-case digits for each byte, byte 0 first.
std::string to_hex(bitmap::view bits);

}  // namespace densefold::cli
