#include "io/read/hdf5/format/trees_and_heaps.hpp"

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

hdf5_cursor read_local_heap(const hdf5_file& file, std::uint64_t address) {
  constexpr std::string_view what = "a heap of names";
  hdf5_cursor header =
      file.read_metadata(address, 8 + 2 * file.length_bytes() + file.address_bytes(), what);
  header.expect("HEAP");
  const std::uint64_t size = header.skip(4).length();
  return file.read_metadata(header.skip(file.length_bytes()).address(), size, what);
}

std::string read_global_string(hdf5_cursor element) {
  const std::uint64_t size = element.number(4), address = element.address();
  return read_global_object(element.file(), address, element.number(4), size);
}

std::string read_global_object(const hdf5_file& file, std::uint64_t address, std::uint64_t wanted,
                               std::uint64_t size) {
  constexpr std::string_view what = "a heap of strings and lists";
  constexpr std::size_t header_bytes = 16;  // Of the heap, and of each object in it.
  if (size == 0) return {};

  hdf5_cursor header = file.read_metadata(address, header_bytes, what);
  header.expect("GCOL");
  hdf5_cursor heap = file.read_metadata(address, header.skip(4).length(), what);
  for (heap.skip(header_bytes);;) {
    hdf5_cursor object = heap.part(header_bytes);
    const std::uint64_t index = object.number(2), stored = object.skip(6).length();
    heap.require(index != 0, "lacks one of them");
    const std::string_view bytes = heap.bytes(stored);
    if (index == wanted) {
      heap.require(stored == size, "has one of the wrong length");
      return std::string(bytes);
    }
    heap.skip(round_up(stored, 8) - stored);
  }
}

fractal_heap::fractal_heap(const hdf5_file& file, std::uint64_t address) : file_(&file) {
  const std::size_t statistics_bytes = 10 * file.length_bytes() + 2 * file.address_bytes();
  hdf5_cursor header = file.read_metadata(
      address, 26 + statistics_bytes + 2 * file.length_bytes() + file.address_bytes(), "a heap");
  header.require(hdf5_cursor(header).skip(7).number(2) == 0, "is compressed");
  header.verify_checksum();
  header.expect("FRHP");
  header.version(0);
  has_checksums_ = (header.skip(4).byte() & 2) != 0;
  const std::uint64_t largest_object_bytes = header.number(4);
  row_width_ = header.skip(statistics_bytes).number(2);
  first_block_bytes_ = header.length();
  largest_block_bytes_ = header.length();
  offset_bytes_ = (header.number(2) + 7) / 8;
  root_address_ = header.skip(2).address();
  root_rows_ = header.number(2);
  size_bytes_ = bytes_to_hold(std::min(largest_block_bytes_ - 1, largest_object_bytes));
  header.require(std::has_single_bit(row_width_) && std::has_single_bit(first_block_bytes_) &&
                     first_block_bytes_ <= largest_block_bytes_ &&
                     largest_block_bytes_ <= UINT32_MAX,
                 "has impossible blocks");
}

std::optional<hdf5_cursor> fractal_heap::find(hdf5_cursor id) {
  enum kind : std::uint8_t { in_a_block, outside, in_the_id };
  const unsigned first = id.byte();
  if (first >> 4 == outside) return std::nullopt;
  if (first >> 4 == in_the_id) return id.part((first & 15) + 1);
  std::uint64_t offset = id.number(offset_bytes_);
  const std::uint64_t size = id.number(size_bytes_);
  file_->charge(size);

  const std::uint64_t first_row_bytes = row_width_ * first_block_bytes_;
  std::uint64_t address = root_address_, block_bytes = first_block_bytes_;
  for (std::uint64_t rows = root_rows_; rows > 0;) {
    // The first two rows have the smallest blocks. Each later one spans as much as all before it.
    const unsigned row = std::bit_width(offset / first_row_bytes);
    id.require(row < rows, "points outside its heap");
    block_bytes = first_block_bytes_ << (std::max(row, 1U) - 1);
    const std::uint64_t column = offset / block_bytes % row_width_;
    hdf5_cursor table = block_at(address, rows * row_width_ * file_->address_bytes(), true);
    address = table.skip((row * row_width_ + column) * file_->address_bytes()).address();
    offset %= block_bytes;
    rows = block_bytes > largest_block_bytes_ ? std::bit_width(block_bytes / first_row_bytes) : 0;
  }
  return hdf5_cursor(block_at(address, block_bytes, false)).skip(offset).part(size);
}

/// A table (an indirect block) is returned without its header. A direct block is returned with it,
/// because the offsets of objects include the header.
const hdf5_cursor& fractal_heap::block_at(std::uint64_t address, std::uint64_t size,
                                          bool is_table) {
  if (const auto known = blocks_.find(address); known != blocks_.end()) return known->second;
  hdf5_cursor block =
      file_->read_metadata(address, is_table ? block_header_bytes() + size + 4 : size, "a heap");
  hdf5_cursor(block).expect(is_table ? "FHIB" : "FHDB");
  if (is_table) {
    block.verify_checksum();
    block.skip(block_header_bytes());
  } else if (has_checksums_) {
    block.verify_inner_checksum(block_header_bytes());
  }
  return blocks_.emplace(address, block).first->second;
}

}  // namespace densefold::detail
