#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/read/input_file.hpp"

// ZIP archives, through libzip. The archive must not be a pipe.
namespace densefold::detail {

struct zip_member {
  std::string name;
  std::uint64_t index = 0;
  std::uint64_t size_bytes = 0;  ///< Decompressed, as the archive's directory claims.
};

/// Throws `data_error` if the directory is missing or damaged.
std::vector<zip_member> list_zip_members(const input_file& archive);

/// A member's bytes, as from a pipe. The checksum is compared at their end. Threads may read
/// different members at once. `archive` must outlive it.
std::unique_ptr<input_file> open_zip_member(const input_file& archive, const zip_member& member);

}  // namespace densefold::detail
