#pragma once

#include <cstdint>
#include <vector>

#include "densefold/io/array.hpp"
#include "io/input_file.hpp"

// What the formats of `io::read_array` share.
namespace densefold::detail {

/// Zeros, of a shape that a file states. Throws if that is too large.
io::array blank_array(const input_file& file, const std::vector<std::uint64_t>& sizes);

io::array read_hdf5_array(input_file& input);

}  // namespace densefold::detail
