#include "io/read/hdf5/format/attributes.hpp"

#include "io/read/hdf5/format/btree.hpp"
#include "io/read/hdf5/format/heaps.hpp"

namespace densefold::detail {
namespace {

/// Takes an attribute message apart, from its name to its values.
class attribute_parts {
 public:
  explicit attribute_parts(hdf5_cursor message) : rest_(std::move(message)) {
    version_ = rest_.version(3);
    if (const unsigned flags = rest_.byte(); version_ > 1) shared_parts_ = flags;
    const std::size_t name_bytes = rest_.number(2);
    type_bytes_ = rest_.number(2);
    space_bytes_ = rest_.number(2);
    if (version_ == 3) rest_.skip(1);  // The name's encoding.
    name_ = take(name_bytes).name();
  }

  std::string_view name() const { return name_; }

  hdf5_attribute parse() && {
    hdf5_cursor type = take_message(message_type::datatype, type_bytes_, (shared_parts_ & 1) != 0);
    const hdf5_cursor space =
        take_message(message_type::dataspace, space_bytes_, (shared_parts_ & 2) != 0);
    return {hdf5_type(type), hdf5_space(space), rest_};
  }

 private:
  hdf5_cursor take(std::size_t size) { return rest_.part(round_up(size, version_ == 1 ? 8 : 1)); }

  hdf5_cursor take_message(message_type type, std::size_t size, bool is_shared) {
    const std::optional<hdf5_cursor> found =
        is_shared ? follow_shared(type, take(size)) : take(size);
    if (!found) rest_.fail_as("has an attribute whose type is too large");
    return *found;
  }

  hdf5_cursor rest_;
  unsigned version_ = 0;
  unsigned shared_parts_ = 0;
  std::size_t type_bytes_ = 0;
  std::size_t space_bytes_ = 0;
  std::string_view name_;
};

void add_attributes_in_heap(const hdf5_cursor& info, std::vector<hdf5_cursor>& messages) {
  for_each_in_heap(info, 2, [&](fractal_heap& heap, hdf5_cursor& record) {
    const hdf5_cursor id = record.part(8);
    const bool is_shared = (record.byte() & 2) != 0;
    const auto message = is_shared ? find_shared(message_type::attribute, id) : heap.find(id);
    if (message) messages.push_back(*message);
  });
}

}  // namespace

hdf5_attribute hdf5_attribute::parse(const hdf5_cursor& message) {
  return attribute_parts(message).parse();
}

attribute_table read_attributes(const object_header& object) {
  std::vector<hdf5_cursor> messages = object.find_all(message_type::attribute);
  if (const auto info = object.find(message_type::attribute_info)) {
    add_attributes_in_heap(*info, messages);
  }
  attribute_table table;
  for (const hdf5_cursor& each : messages) table.emplace(attribute_parts(each).name(), each);
  return table;
}

}  // namespace densefold::detail
