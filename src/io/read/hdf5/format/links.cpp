#include "io/read/hdf5/format/links.hpp"

#include "io/read/hdf5/format/btree.hpp"
#include "io/read/hdf5/format/heaps.hpp"

namespace densefold::detail {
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

}  // namespace densefold::detail
