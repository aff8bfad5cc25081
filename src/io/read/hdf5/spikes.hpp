#pragma once

#include <memory>

#include "densefold/io/reader.hpp"
#include "io/read/event_source.hpp"
#include "io/read/hdf5/objects.hpp"

namespace densefold::detail {

/// One sample of SHD or SSC, which the option `stream` numbers. Null if the HDF5 file has another
/// layout.
std::unique_ptr<event_source> open_spikes(input_file& file, const hdf5_node& root,
                                          const io::open_options& options);

}  // namespace densefold::detail
