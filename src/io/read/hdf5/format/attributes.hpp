#pragma once

#include <map>
#include <string>

#include "io/read/hdf5/format/elements.hpp"
#include "io/read/hdf5/format/object_header.hpp"

namespace densefold::detail {

struct hdf5_attribute {
  /// From an attribute message.
  static hdf5_attribute parse(const hdf5_cursor& message);

  hdf5_type type;
  hdf5_space space;
  hdf5_cursor values;
};

/// The messages by their names. Only one that is wanted need be parsed, and so be sound.
using attribute_table = std::map<std::string, hdf5_cursor, std::less<>>;

attribute_table read_attributes(const object_header& object);

}  // namespace densefold::detail
