#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/errors.hpp"
#include "densefold/tensor.hpp"

// The header of a .npy file.
namespace densefold::detail {

/// As in "'<f4'". The letter is the first of NumPy's name for the type.
inline std::string descr_of(dtype type) {
  return concat("'", size_of(type) == 1 ? '|' : '<', to_string(type)[0], size_of(type), "'");
}

/// Its length is the same for every `count`, so that one header can be written over another.
inline std::string npy_header(std::string_view descr, std::uint64_t count,
                              const extents& item_shape) {
  using namespace std::string_view_literals;
  constexpr std::string_view magic = "\x93NUMPY\x01\x00"sv;
  constexpr std::size_t alignment = 64;
  constexpr std::size_t max_digits = 20;

  const std::string digits = std::to_string(count);
  std::string text =
      concat("{'descr': ", descr, ", 'fortran_order': False, 'shape': (", digits, ", ");
  for (const std::int64_t size : item_shape) text += concat(size, ", ");
  text.append(")}").append(max_digits - digits.size(), ' ');

  const std::size_t used = magic.size() + sizeof(std::uint16_t) + text.size();
  text.append(alignment - 1 - used % alignment, ' ').append("\n");
  return concat(magic, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8), text);
}

}  // namespace densefold::detail
