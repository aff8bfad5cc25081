#pragma once

#include <memory>

#include "io/event_source.hpp"
#include "io/input_file.hpp"
#include "io/prophesee_header.hpp"

namespace densefold::detail {

/// Reads the words that follow the header of a Prophesee RAW file, which must outlive the source.
std::unique_ptr<event_source> open_raw(input_file& file, const prophesee_header& header);

}  // namespace densefold::detail
