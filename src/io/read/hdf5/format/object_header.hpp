#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/read/hdf5/format/datatype.hpp"
#include "io/read/hdf5/format/file.hpp"

namespace densefold::detail {

enum class message_type : std::uint16_t {
  dataspace = 0x01,
  link_info = 0x02,
  datatype = 0x03,
  fill_value = 0x05,
  link = 0x06,
  external_files = 0x07,
  layout = 0x08,
  filters = 0x0B,
  attribute = 0x0C,
  shared_table = 0x0F,
  continuation = 0x10,
  symbol_table = 0x11,
  attribute_info = 0x15,
};

/// The messages that describe a group or a dataset.
class object_header {
 public:
  object_header(const hdf5_file& file, std::uint64_t address);

  bool has(message_type type) const;
  /// The first of that type.
  std::optional<hdf5_cursor> find(message_type type) const;
  std::vector<hdf5_cursor> find_all(message_type type) const;

 private:
  struct message {
    message_type type;
    bool is_shared;  ///< Its bytes only say where it is.
    hdf5_cursor bytes;
  };
  friend std::optional<hdf5_cursor> follow_shared(message_type type, hdf5_cursor reference);
  friend std::optional<hdf5_cursor> find_shared(message_type type, const hdf5_cursor& id);

  hdf5_cursor read_first_block(const hdf5_file& file, std::uint64_t address);
  void take_messages(hdf5_cursor block);
  const message* first_of(message_type type) const;

  bool is_version1_ = false;
  bool has_creation_order_ = false;
  std::vector<message> messages_;
};

/// The message that several objects share, from the reference that stands in its place. Nothing if
/// it is so large (some kilobytes) that the heap of shared messages stores it outside its blocks.
std::optional<hdf5_cursor> follow_shared(message_type type, hdf5_cursor reference);

/// The same, from its id in that heap.
std::optional<hdf5_cursor> find_shared(message_type type, const hdf5_cursor& id);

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
