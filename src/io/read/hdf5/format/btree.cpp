#include "io/read/hdf5/format/btree.hpp"

#include <algorithm>

namespace densefold::detail {

hdf5_cursor block_cache::read(const hdf5_file& file, std::uint64_t address, std::uint64_t size,
                              ending end) {
  auto found = std::ranges::find_if(
      entries_, [&](const entry& each) { return each.address == address && each.size == size; });
  if (found == entries_.end()) {
    hdf5_cursor bytes = file.read(address, size + (end == ending::checksum ? 4 : 0), "an index");
    if (end == ending::checksum) bytes.verify_checksum();
    constexpr std::size_t most_blocks = 32, most_bytes = std::size_t{1} << 20;
    if (size > most_bytes) return bytes;
    if (entries_.size() == most_blocks) entries_.pop_back();
    found = entries_.insert(entries_.end(), {address, size, std::move(bytes)});
  }
  std::rotate(entries_.begin(), found, found + 1);
  return entries_.front().bytes;
}

btree1_node::btree1_node(const hdf5_file& file, std::uint64_t address, std::size_t key_bytes,
                         std::optional<unsigned> expected_level, block_cache& blocks)
    : entries(blocks.read(file, address, 8, block_cache::ending::plain)),
      entry_bytes(key_bytes + file.address_bytes()) {
  entries.expect("TREE");
  level = entries.skip(1).byte();
  entries.require(level == expected_level.value_or(level), "has a node at the wrong level");
  size = entries.number(2);
  const std::uint64_t after_siblings = address + 8 + 2 * file.address_bytes();
  entries = blocks.read(file, after_siblings, size * entry_bytes, block_cache::ending::plain);
}

std::uint64_t btree1_node::child(std::size_t i) const {
  return key(i).skip(entry_bytes - entries.file().address_bytes()).address();
}

btree2::btree2(const hdf5_file& file, std::uint64_t address) : file_(&file) {
  hdf5_cursor header =
      file.read_metadata(address, 22 + file.address_bytes() + file.length_bytes(), "an index");
  header.verify_checksum();
  header.expect("BTHD");
  header.version(0);
  const std::uint64_t node_bytes = header.skip(1).number(4);
  record_bytes_ = header.number(2);
  root_.depth = header.number(2);
  root_.address = header.skip(2).address();
  root_.size = header.number(2);
  constexpr std::size_t frame_bytes = 10, deepest = 32;
  header.require(record_bytes_ > 0 && node_bytes > frame_bytes && root_.depth <= deepest,
                 "has impossible nodes");

  // A pointer counts its child's records, and above depth 1 also all those below the child. Each
  // count is just wide enough for its largest possible value.
  std::uint64_t most_below = (node_bytes - frame_bytes) / record_bytes_;
  count_bytes_ = bytes_to_hold(most_below);
  pointer_bytes_ = {0};
  for (unsigned depth = 1; depth <= root_.depth; ++depth) {
    const std::size_t pointer =
        file.address_bytes() + count_bytes_ + (depth > 1 ? bytes_to_hold(most_below) : 0);
    const std::uint64_t most = (node_bytes - frame_bytes - pointer) / (record_bytes_ + pointer);
    most_below = (most + 1) * most_below + most;
    pointer_bytes_.push_back(pointer);
  }
}

hdf5_cursor btree2::read(const node_ref& node, block_cache& blocks) const {
  const std::uint64_t size =
      6 + node.size * record_bytes_ + (node.size + 1) * pointer_bytes_[node.depth];
  hdf5_cursor bytes = blocks.read(*file_, node.address, size, block_cache::ending::checksum);
  bytes.expect(node.depth == 0 ? "BTLF" : "BTIN");
  return bytes.skip(2);
}

btree2::node_ref btree2::child(const node_ref& node, hdf5_cursor records, std::size_t i) const {
  records.skip(node.size * record_bytes_ + i * pointer_bytes_[node.depth]);
  const std::uint64_t address = records.address();
  return {address, static_cast<std::uint16_t>(records.number(count_bytes_)), node.depth - 1};
}

std::vector<hdf5_cursor> btree2::all_records() const {
  std::vector<hdf5_cursor> all;
  if (root_.address == no_address) return all;
  block_cache blocks;
  for (std::vector<node_ref> unread{root_}; !unread.empty();) {
    const node_ref node = unread.back();
    unread.pop_back();
    hdf5_cursor records = read(node, blocks);
    file_->charge(records.rest().size() + (node.size + 1) * sizeof(hdf5_cursor));
    for (std::size_t i = 0; node.depth > 0 && i <= node.size; ++i) {
      unread.push_back(child(node, records, i));
    }
    for (std::size_t i = 0; i < node.size; ++i) all.push_back(records.part(record_bytes_));
  }
  return all;
}

}  // namespace densefold::detail
