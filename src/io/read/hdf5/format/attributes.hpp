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

/// Attribute messages by name. Each is parsed only on request, so damage in the others is harmless.
using attribute_table = std::map<std::string, hdf5_cursor, std::less<>>;

attribute_table read_attributes(const object_header& object);

}  // namespace densefold::detail
