#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "io/read/hdf5/format/object_header.hpp"

namespace densefold::detail {

/// What a name in a group stands for.
struct hdf5_link {
  enum class kind : std::uint8_t { hard, soft, external };

  kind type = kind::hard;
  std::uint64_t address = no_address;  ///< A hard link's target.
  std::string path{};                  ///< A soft link's target.
};

using link_table = std::map<std::string, hdf5_link, std::less<>>;

/// Empty for anything but a group.
link_table read_links(const object_header& group);

}  // namespace densefold::detail
