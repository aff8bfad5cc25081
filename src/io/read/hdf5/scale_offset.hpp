#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace densefold::detail {

/// Undoes HDF5's scale-offset filter, which stores each value less the chunk's smallest, in as few
/// bits as will do. Floats are first rounded to some decimals. Returns how many bytes it wrote, or
/// nothing if `in` or the parameters are damaged.
std::optional<std::size_t> undo_scale_offset(std::string_view in, std::span<char> out,
                                             std::span<const std::uint32_t> parameters);

}  // namespace densefold::detail
