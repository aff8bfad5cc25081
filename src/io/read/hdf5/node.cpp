#include "io/read/hdf5/node.hpp"

#include <algorithm>

#include "base/wording.hpp"
#include "io/read/hdf5/format/heaps.hpp"
#include "io/read/tables/stored_values.hpp"

namespace densefold::detail {

hdf5_node::hdf5_node(const hdf5_file& file)
    : file_(&file),
      objects_(std::make_shared<std::map<std::uint64_t, object>>()),
      object_(object_at(file.root_address())) {}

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

}  // namespace densefold::detail
