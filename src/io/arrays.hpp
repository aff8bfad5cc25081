#pragma once

#include <cstdint>
#include <vector>

#include "densefold/io/array.hpp"
#include "io/input_file.hpp"

// What the formats of `io::read_array` share.
namespace densefold::detail {

/// Of the sizes that a file states. Throws if they are too many or too large.
extents array_shape(const input_file& file, const std::vector<std::uint64_t>& sizes);

io::array read_hdf5_array(input_file& input);

}  // namespace densefold::detail
