#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// Exported for the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

struct picture {
  using rgb = std::array<std::uint8_t, 3>;

  std::size_t width = 0;
  std::size_t height = 0;
  std::vector<rgb> pixels{};  ///< Row by row, from the top.
};

/// The bytes of a PNG file.
std::string encode_png(const picture& drawn);
/// As a PNG file, which appears whole or not at all.
void write_picture(const std::filesystem::path& path, const picture& drawn);

}  // namespace densefold::detail
#pragma GCC visibility pop
