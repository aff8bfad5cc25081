#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "densefold/tensor.hpp"

namespace densefold::detail {

struct picture {
  using rgb = std::array<std::uint8_t, 3>;

  std::size_t width = 0;
  std::size_t height = 0;
  std::vector<rgb> pixels{};  ///< Row by row, from the top.
};

/// What `io::write_png` describes.
picture draw(const tensor& values);

}  // namespace densefold::detail
