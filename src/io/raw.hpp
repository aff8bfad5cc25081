#pragma once

#include "densefold/io/read.hpp"
#include "io/input_file.hpp"
#include "io/prophesee_header.hpp"

namespace densefold::detail {

/// Reads the words that follow the header of a Prophesee RAW file.
io::recording read_raw(input_file& file, const prophesee_header& header);

}  // namespace densefold::detail
