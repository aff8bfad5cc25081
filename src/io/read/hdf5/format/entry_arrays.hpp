#pragma once

#include <cstdint>
#include <optional>

#include "io/read/hdf5/format/btree.hpp"

// The two arrays that index chunks by their numbers. Each function gives the entry `number` of the
// array whose header is at `address`, or nothing if that part of the array was never written.
namespace densefold::detail {

/// For a dataset that cannot grow.
std::optional<hdf5_cursor> in_fixed_array(const hdf5_file& file, std::uint64_t address,
                                          std::uint64_t number, block_cache& blocks);

/// For a dataset that can grow along one axis.
std::optional<hdf5_cursor> in_extensible_array(const hdf5_file& file, std::uint64_t address,
                                               std::uint64_t number, block_cache& blocks);

}  // namespace densefold::detail
