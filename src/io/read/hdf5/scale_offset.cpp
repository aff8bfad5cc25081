#include "io/read/hdf5/scale_offset.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "io/read/block_source.hpp"

namespace densefold::detail {
namespace {

/// The filter's parameters, in their order.
struct scale_offset_settings {
  std::uint32_t method;
  std::int32_t scale;  ///< Decimals for floats, and bits for integers.
  std::uint32_t count;
  std::uint32_t is_float;
  std::uint32_t size_bytes;
  std::uint32_t is_signed;
  std::uint32_t is_big_endian;
  std::uint32_t has_fill_value;
  std::uint64_t fill_value;
};

/// The highest bit of each byte comes first.
std::uint64_t bits_at(std::string_view packed, std::uint64_t first, unsigned count) {
  std::uint64_t value = 0;
  while (count > 0) {
    const unsigned left = 8 - first % 8, taken = std::min(left, count);
    const unsigned byte = static_cast<std::uint8_t>(packed[first / 8]);
    value = value << taken | (byte >> (left - taken) & ((1U << taken) - 1));
    first += taken;
    count -= taken;
  }
  return value;
}

/// The bits of the value that `code` stands for.
std::uint64_t restored(std::uint64_t code, std::uint64_t smallest,
                       const scale_offset_settings& settings) {
  if (settings.is_float == 0) return smallest + code;
  if (settings.size_bytes == 8) {
    return std::bit_cast<std::uint64_t>(static_cast<double>(code) / std::pow(10.0, settings.scale) +
                                        std::bit_cast<double>(smallest));
  }
  return std::bit_cast<std::uint32_t>(static_cast<float>(code) /
                                          std::pow(10.0F, static_cast<float>(settings.scale)) +
                                      std::bit_cast<float>(static_cast<std::uint32_t>(smallest)));
}

}  // namespace

std::optional<std::size_t> undo_scale_offset(std::string_view in, std::span<char> out,
                                             std::span<const std::uint32_t> parameters) {
  scale_offset_settings settings{};
  if (parameters.size_bytes() < sizeof settings) return std::nullopt;
  std::memcpy(&settings, parameters.data(), sizeof settings);
  const std::size_t size = settings.size_bytes, total = size * settings.count;
  if (size < 1 || size > 8 || total > out.size()) return std::nullopt;
  if (settings.is_float == 0 && std::cmp_equal(settings.scale, 8 * size)) {
    return in.copy(out.data(), total);
  }

  // A chunk begins with the width of its codes in 4 bytes, and its smallest value at byte 5.
  constexpr std::size_t header_bytes = 21;
  if (in.size() < header_bytes) return std::nullopt;
  const auto width = load_little<std::uint32_t>(in.data());
  const auto smallest = load_little<std::uint64_t>(in.data() + 5);
  in.remove_prefix(header_bytes);
  if (width > 8 * size || std::uint64_t{width} * settings.count > 8 * in.size())
    return std::nullopt;
  for (std::size_t i = 0; i < settings.count; ++i) {
    const std::span element = out.subspan(i * size, size);
    if (width == 8 * size) {
      in.copy(element.data(), size, i * size);
    } else {
      const std::uint64_t code = bits_at(in, i * width, width);
      const bool is_fill = settings.has_fill_value != 0 && code + 1 == std::uint64_t{1} << width;
      const std::uint64_t value =
          is_fill ? settings.fill_value : restored(code, smallest, settings);
      std::memcpy(element.data(), &value, size);
    }
    if (settings.is_big_endian != 0) std::ranges::reverse(element);
  }
  return total;
}

}  // namespace densefold::detail
