#pragma once

#include <string>
#include <vector>

#include "densefold/error.hpp"
#include "io/read/hdf5/node.hpp"

namespace densefold::detail {

/// The dataset or the group of columns that holds the events. `stream` is the option of that name.
/// Throws if there is none, or if there are several and nothing chooses one.
hdf5_node find_events(const hdf5_node& root, const std::string& stream,
                      std::vector<message>& warnings);

}  // namespace densefold::detail
