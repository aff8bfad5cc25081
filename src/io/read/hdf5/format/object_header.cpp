#include "io/read/hdf5/format/object_header.hpp"

#include <algorithm>

#include "io/read/hdf5/format/trees_and_heaps.hpp"

namespace densefold::detail {
namespace {

constexpr std::string_view an_object_header = "the header of a group or a dataset";

}  // namespace

object_header::object_header(const hdf5_file& file, std::uint64_t address) {
  take_messages(read_first_block(file, address));
  // NOLINTNEXTLINE(modernize-loop-convert): each further block adds messages
  for (std::size_t i = 0; i < messages_.size(); ++i) {
    if (messages_[i].type != message_type::continuation) continue;
    hdf5_cursor pointer = messages_[i].bytes;
    const std::uint64_t next = pointer.address();
    hdf5_cursor block = file.read_metadata(next, pointer.length(), an_object_header);
    if (!is_version1_) {
      block.verify_checksum();
      block.expect("OCHK");
    }
    take_messages(block);
  }
}

hdf5_cursor object_header::read_first_block(const hdf5_file& file, std::uint64_t address) {
  hdf5_cursor start = file.read_metadata(address, 6, an_object_header);
  is_version1_ = start.rest().starts_with('\1');
  if (is_version1_) {
    const std::uint64_t size = file.read(address + 8, 4, an_object_header).number(4);
    return file.read_metadata(address + 16, size, an_object_header);
  }
  start.expect("OHDR");
  start.version(2);
  const unsigned flags = start.byte();
  has_creation_order_ = (flags & 4) != 0;
  const std::size_t times_bytes = (flags & 32) != 0 ? 16 : 0, limits_bytes = (flags & 16) / 4;
  const std::size_t size_at = 6 + times_bytes + limits_bytes, width = std::size_t{1} << (flags & 3);
  const std::uint64_t size = file.read(address + size_at, width, an_object_header).number(width);
  hdf5_cursor block = file.read_metadata(address, size_at + width + size + 4, an_object_header);
  block.verify_checksum();
  return block.skip(size_at + width);
}

void object_header::take_messages(hdf5_cursor block) {
  const std::size_t prefix_bytes = is_version1_ ? 8 : has_creation_order_ ? 6 : 4;
  while (block.rest().size() >= prefix_bytes) {
    hdf5_cursor prefix = block.part(prefix_bytes);
    const auto type = static_cast<message_type>(prefix.number(is_version1_ ? 2 : 1));
    const std::uint64_t size = prefix.number(2);
    block.file().charge(sizeof(message));
    messages_.push_back({type, (prefix.byte() & 2) != 0, block.part(size)});
  }
}

const object_header::message* object_header::first_of(message_type type) const {
  const auto found = std::ranges::find(messages_, type, &message::type);
  return found == messages_.end() ? nullptr : &*found;
}

bool object_header::has(message_type type) const { return first_of(type) != nullptr; }

std::optional<hdf5_cursor> object_header::find(message_type type) const {
  const message* found = first_of(type);
  if (found == nullptr) return std::nullopt;
  return found->is_shared ? follow_shared(type, found->bytes) : found->bytes;
}

std::vector<hdf5_cursor> object_header::find_all(message_type type) const {
  std::vector<hdf5_cursor> all;
  for (const message& each : messages_) {
    if (each.type != type) continue;
    const auto bytes = each.is_shared ? follow_shared(type, each.bytes) : each.bytes;
    if (bytes) all.push_back(*bytes);
  }
  return all;
}

std::optional<hdf5_cursor> follow_shared(message_type type, hdf5_cursor reference) {
  const unsigned version = reference.version(3);
  const bool is_in_heap = reference.byte() == 1 && version == 3;
  if (is_in_heap) return find_shared(type, reference);
  if (version == 1) reference.skip(6 + reference.file().length_bytes());
  const object_header owner(reference.file(), reference.address());
  const object_header::message* found = owner.first_of(type);
  if (found == nullptr || found->is_shared) reference.fail_as("points to a type that is not there");
  return found->bytes;
}

std::optional<hdf5_cursor> find_shared(message_type type, const hdf5_cursor& id) {
  const hdf5_file& file = id.file();
  const object_header settings(file, file.extension_address());
  const object_header::message* found = settings.first_of(message_type::shared_table);
  if (found == nullptr) id.fail_as("points to a shared message, but the file has none");
  hdf5_cursor pointer = found->bytes;
  const std::uint64_t address = pointer.skip(1).address();
  const std::size_t row_bytes = 14 + 2 * file.address_bytes();
  hdf5_cursor table =
      file.read_metadata(address, 8 + pointer.byte() * row_bytes, "the table of shared messages");
  table.verify_checksum();
  for (table.expect("SMTB");;) {
    hdf5_cursor row = table.part(row_bytes);
    if ((row.skip(2).number(2) >> static_cast<unsigned>(type) & 1) == 0) continue;
    return fractal_heap(file, row.skip(10 + file.address_bytes()).address()).find(id);
  }
}

namespace {

void add_link(const hdf5_file& file, std::string_view name, hdf5_link link, link_table& links) {
  file.charge(name.size() + link.path.size() + sizeof link);
  links.emplace(name, std::move(link));
}

void add_link_message(hdf5_cursor message, link_table& links) {
  message.version(1);
  const unsigned flags = message.byte();
  const unsigned type = (flags & 8) != 0 ? message.byte() : 0;
  const std::size_t order_bytes = (flags & 4) != 0 ? 8 : 0, encoding_bytes = flags >> 4 & 1;
  message.skip(order_bytes + encoding_bytes);
  const std::string_view name = message.bytes(message.number(std::size_t{1} << (flags & 3)));
  hdf5_link link{static_cast<hdf5_link::kind>(std::min(type, 2U))};
  if (link.type == hdf5_link::kind::hard) link.address = message.address();
  if (link.type == hdf5_link::kind::soft) link.path = message.bytes(message.number(2));
  add_link(message.file(), name, std::move(link), links);
}

/// An object with many links or attributes keeps them in a heap, which a B-tree indexes. Calls
/// `use(heap, record)` for each record of that tree. `info` is the link info or attribute info
/// message, in which the highest creation order takes `order_bytes`.
template <class Use>
void for_each_in_heap(hdf5_cursor info, std::size_t order_bytes, const Use& use) {
  info.version(0);
  const bool has_creation_order = (info.byte() & 1) != 0;
  const std::uint64_t heap_address = info.skip(has_creation_order ? order_bytes : 0).address();
  if (heap_address == no_address) return;
  fractal_heap heap(info.file(), heap_address);
  for (hdf5_cursor& record : btree2(info.file(), info.address()).all_records()) use(heap, record);
}

void add_links_in_heap(const hdf5_cursor& info, link_table& links) {
  for_each_in_heap(info, 8, [&](fractal_heap& heap, hdf5_cursor& record) {
    constexpr std::size_t hash_bytes = 4;
    if (const auto message = heap.find(record.skip(hash_bytes))) add_link_message(*message, links);
  });
}

void add_symbols(std::uint64_t address, const hdf5_cursor& names, link_table& links) {
  constexpr std::string_view what = "a list of names";
  const hdf5_file& file = names.file();
  hdf5_cursor header = file.read_metadata(address, 8, what);
  header.expect("SNOD");
  const std::size_t entry_bytes = file.length_bytes() + file.address_bytes() + 24;
  hdf5_cursor entries =
      file.read_metadata(address + 8, header.skip(2).number(2) * entry_bytes, what);
  const auto name_at = [&](std::uint64_t offset) { return hdf5_cursor(names).skip(offset).name(); };
  while (!entries.rest().empty()) {
    hdf5_cursor entry = entries.part(entry_bytes);
    const std::string_view name = name_at(entry.length());
    hdf5_link link{.address = entry.address()};
    if (constexpr unsigned soft = 2; entry.number(4) == soft) {
      link.type = hdf5_link::kind::soft;
      link.path = name_at(entry.skip(4).number(4));
    }
    add_link(file, name, std::move(link), links);
  }
}

/// A group of the older kind has a tree of lists of symbols, whose names are in a heap.
void add_symbol_table(hdf5_cursor message, link_table& links) {
  const hdf5_file& file = message.file();
  std::vector<std::pair<std::uint64_t, std::optional<unsigned>>> unread{{message.address(), {}}};
  const hdf5_cursor names = read_local_heap(file, message.address());
  block_cache blocks;
  while (!unread.empty()) {
    const auto [address, level] = unread.back();
    unread.pop_back();
    const btree1_node node(file, address, file.length_bytes(), level, blocks);
    file.charge((node.size + 16) * node.entry_bytes);
    for (std::size_t i = 0; i < node.size; ++i) {
      if (node.level == 0) {
        add_symbols(node.child(i), names, links);
      } else {
        unread.emplace_back(node.child(i), node.level - 1);
      }
    }
  }
}

}  // namespace

link_table read_links(const object_header& group) {
  link_table links;
  if (const auto table = group.find(message_type::symbol_table)) add_symbol_table(*table, links);
  if (const auto info = group.find(message_type::link_info)) add_links_in_heap(*info, links);
  for (const hdf5_cursor& link : group.find_all(message_type::link)) add_link_message(link, links);
  return links;
}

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
