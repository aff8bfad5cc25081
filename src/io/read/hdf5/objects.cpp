#include "io/read/hdf5/objects.hpp"

#include <algorithm>

#include "base/wording.hpp"
#include "io/read/diagnostics.hpp"
#include "io/read/hdf5/filters.hpp"
#include "io/read/hdf5/format/trees_and_heaps.hpp"
#include "io/read/tables/stored_values.hpp"

namespace densefold::detail {

hdf5_node::hdf5_node(const hdf5_file& file)
    : file_(&file),
      objects_(std::make_shared<std::map<std::uint64_t, object>>()),
      object_(object_at(file.root_address())) {
  if (!is_group()) {
    fail_as_damaged(file.input(), file.offset_of(file.root_address()), "the root is not a group");
  }
}

hdf5_node::object* hdf5_node::object_at(std::uint64_t address) const {
  auto found = objects_->find(address);
  if (found == objects_->end()) {
    found = objects_->emplace(address, object{object_header(*file_, address)}).first;
  }
  return &found->second;
}

bool hdf5_node::is_group() const {
  return header().has(message_type::symbol_table) || header().has(message_type::link_info);
}

const link_table& hdf5_node::links() const {
  std::optional<link_table>& known = object_->links;
  return known ? *known : known.emplace(read_links(header()));
}

std::optional<hdf5_node> hdf5_node::find(std::string_view path) const {
  unsigned soft_links_left = 16;  // They may form a cycle.
  return follow(path, soft_links_left);
}

std::optional<hdf5_node> hdf5_node::follow(std::string_view path, unsigned& soft_links_left) const {
  constexpr std::ptrdiff_t deepest = 256;
  if (std::ranges::count(path, '/') > deepest) return std::nullopt;
  std::optional<hdf5_node> node = *this;
  while (node && !path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    if (!name.empty() && name != ".") node = node->child(name, soft_links_left);
  }
  return node;
}

std::optional<hdf5_node> hdf5_node::child(std::string_view name, unsigned& soft_links_left) const {
  const auto found = links().find(name);
  if (found == links().end()) return std::nullopt;
  const hdf5_link& link = found->second;
  hdf5_node node = *this;
  node.parent_ = std::make_shared<const hdf5_node>(*this);
  node.path_.append("/").append(name);
  file_->charge(node.path_.size() + sizeof node);
  if (link.type == hdf5_link::kind::external) {
    fail<data_error>(file_->input().name(), ": ", excerpt(node.path_),
                     " is a link to another file, which is not followed; copy it in, as "
                     "h5repack --merge does");
  }
  if (link.type == hdf5_link::kind::hard) {
    node.object_ = object_at(link.address);
    return node;
  }
  if (soft_links_left == 0) return std::nullopt;
  const hdf5_node start = link.path.starts_with('/') ? root() : *this;
  const std::optional<hdf5_node> target = start.follow(link.path, --soft_links_left);
  if (!target) return std::nullopt;
  node.object_ = target->object_;
  return node;
}

hdf5_node hdf5_node::root() const { return parent_ ? parent_->root() : *this; }

std::vector<std::string> hdf5_node::names() const {
  std::vector<std::string> all;
  for (const auto& [name, link] : links()) {
    file_->charge(name.size() + sizeof link);
    all.push_back(name);
  }
  return all;
}

bool hdf5_node::links_outside(std::string_view name) const {
  const auto found = links().find(name);
  return found != links().end() && found->second.type == hdf5_link::kind::external;
}

std::optional<hdf5_attribute> hdf5_node::attribute_named(std::string_view name) const {
  std::optional<attribute_table>& known = object_->attributes;
  const attribute_table& all = known ? *known : known.emplace(read_attributes(header()));
  const auto found = all.find(name);
  if (found == all.end()) return std::nullopt;
  return hdf5_attribute::parse(found->second);
}

std::string hdf5_node::text(std::string_view attribute) const {
  std::optional<hdf5_attribute> stored = attribute_named(attribute);
  if (!stored || stored->space.num_elements() != 1) return {};
  std::string padded;
  if (stored->type.category == hdf5_type::kind::variable_string) {
    padded = read_global_string(stored->values);
  } else if (stored->type.category == hdf5_type::kind::fixed_string) {
    padded = stored->values.bytes(stored->type.size_bytes);
  }
  return padded.substr(0, padded.find('\0'));
}

std::optional<std::vector<std::int64_t>> hdf5_node::integers(std::string_view attribute) const {
  std::optional<hdf5_attribute> stored = attribute_named(attribute);
  if (!stored) return std::nullopt;
  constexpr std::uint64_t few = 4;
  const std::uint64_t count = stored->space.num_elements();
  const stored_field& field = stored->type.fields[0];
  std::vector<std::int64_t> numbers;
  if (count > few || stored->type.category != hdf5_type::kind::plain || !field.type) return numbers;

  const std::size_t size = stored->type.size_bytes;
  stored_values values{stored->values.bytes(count * size).data(), size, count, *field.type};
  std::vector<char> turned;
  if (field.is_big_endian) values = from_big_endian(values, turned);
  numbers.resize(count);
  if (convert_whole_numbers(values, numbers.data())) numbers.clear();
  return numbers;
}

namespace {

template <class Error = data_error, class... Parts>
[[noreturn]] void refuse_dataset(const hdf5_node& node, const Parts&... why) {
  fail<Error>(node.file().input().name(), ": ", node.path(), concat(why...));
}

hdf5_cursor required_message(const hdf5_node& node, message_type type) {
  std::optional<hdf5_cursor> message = node.header().find(type);
  if (!message) refuse_dataset(node, " is not a dataset");
  return *std::move(message);
}

hdf5_type element_type_of(const hdf5_node& node) {
  hdf5_cursor message = required_message(node, message_type::datatype);
  return hdf5_type(message);
}

std::vector<chunk_filter> read_filters(hdf5_cursor message) {
  constexpr std::size_t most_filters = 32, first_named_id = 256;
  const bool is_version1 = message.version(2) == 1;
  std::vector<chunk_filter> filters(message.byte());
  message.require(filters.size() <= most_filters, "has too many filters");
  if (is_version1) message.skip(6);
  for (chunk_filter& filter : filters) {
    const std::uint64_t id = message.number(2);
    filter.id = static_cast<filter_id>(id);
    const std::size_t name_bytes = is_version1 || id >= first_named_id ? message.number(2) : 0;
    filter.parameters.resize(message.skip(2).number(2));
    const std::string_view name = message.bytes(name_bytes);
    filter.name = name.substr(0, name.find('\0'));
    for (std::uint32_t& parameter : filter.parameters) parameter = message.number(4);
    if (is_version1 && filter.parameters.size() % 2 != 0) message.skip(4);
  }
  return filters;
}

void describe_storage(hdf5_cursor layout, hdf5_dataset& dataset) {
  enum storage : std::uint8_t { in_the_header, contiguous, chunked, made_of_others };
  const unsigned version = layout.version(5);
  // Before version 3, the number of axes comes first, and their sizes follow the address.
  hdf5_cursor from_axes = layout;
  const std::size_t old_shape_bytes = version < 3 ? 4 * layout.byte() : 0;
  const unsigned kind = layout.byte();
  layout.require(kind <= made_of_others, "has an unknown kind of storage");
  dataset.is_external =
      kind == made_of_others || dataset.node.header().has(message_type::external_files);
  if (dataset.is_external) return;
  if (kind == chunked) {
    dataset.chunks.emplace(version < 3 ? from_axes : layout, version, dataset.space,
                           dataset.type.size_bytes, !dataset.filters.empty());
    return;
  }

  const std::uint64_t count = dataset.space.num_elements();
  layout.require(count <= (std::uint64_t{1} << 60) / dataset.type.size_bytes,
                 "has an impossible shape");
  const std::uint64_t needed_bytes = count * dataset.type.size_bytes;
  std::uint64_t stated_bytes = needed_bytes;
  if (version < 3) layout.skip(5);
  if (kind == in_the_header) {
    stated_bytes = layout.skip(old_shape_bytes).number(version < 3 ? 4 : 2);
    dataset.contiguous_offset = layout.part(stated_bytes).file_offset();
  } else if (const std::uint64_t address = layout.address(); address != no_address) {
    if (version >= 3) stated_bytes = layout.length();
    dataset.contiguous_offset = layout.file().offset_of(address);
  }
  layout.require(stated_bytes == needed_bytes, "has a shape that does not fit its bytes");
}

}  // namespace

hdf5_dataset::hdf5_dataset(hdf5_node dataset)
    : node(std::move(dataset)),
      type(element_type_of(node)),
      space(required_message(node, message_type::dataspace)) {
  if (const auto message = node.header().find(message_type::filters)) {
    filters = read_filters(*message);
  }
  describe_storage(required_message(node, message_type::layout), *this);
}

void hdf5_dataset::require_readable() const {
  if (is_external) {
    refuse_dataset(node, " is virtual, or stored in other files, which is not supported");
  }
  if (!chunks && !contiguous_offset && space.num_elements() > 0) {
    refuse_dataset(node, " was never written");
  }
  for (const chunk_filter& filter : filters) {
    if (can_undo(filter) || (filter.id == filter_id::ecf && filters.size() == 1)) continue;
    refuse_dataset(node, " needs the HDF5 filter ", static_cast<int>(filter.id),
                   filter.name.empty() ? "" : " (" + excerpt(filter.name) + ")",
                   ", which is not supported", filters.size() > 1 ? " among its others" : "",
                   "; save it with gzip, LZF, Blosc, LZ4 or zstd");
  }
  if (chunks && chunks->chunk_bytes() > max_chunk_bytes) {
    refuse_dataset<limit_error>(node, " has chunks of ", chunks->chunk_bytes(),
                                " bytes; the limit is ", max_chunk_bytes,
                                ". Make them smaller, as h5repack can");
  }
}

dtype hdf5_dataset::number_type_of(const stored_field& field) const {
  if (field.type) return *field.type;
  refuse_dataset(node, field.name.empty() ? "" : ", field " + excerpt(field.name) + ",",
                 " is of another type; expected integers, bool, float32 or float64");
}

std::string hdf5_dataset::fill_value() const {
  std::string element(type.size_bytes, '\0');
  std::optional<hdf5_cursor> message = node.header().find(message_type::fill_value);
  if (!message) return element;
  const bool is_defined =
      message->version(3) < 3 ? message->skip(2).byte() != 0 : (message->byte() & 32) != 0;
  if (is_defined && message->number(4) == element.size()) element = message->bytes(element.size());
  return element;
}

std::optional<std::string_view> hdf5_dataset::read_stored(const stored_chunk& chunk,
                                                          scratch_bytes& room) const {
  const input_file& input = node.file().input();
  const std::uint64_t size = chunk.size_bytes;
  if (size > 2 * max_chunk_bytes) fail<damaged_chunk>("claims ", size, " bytes");
  if (chunk.file_offset + size > input.size_bytes()) {
    if (!node.file().is_cut()) fail<damaged_chunk>("lies past the end of the file");
    return std::nullopt;
  }
  if (input.read_at(chunk.file_offset, room.take(size)) < size) return std::nullopt;
  return std::string_view(room.data(), size);
}

}  // namespace densefold::detail
