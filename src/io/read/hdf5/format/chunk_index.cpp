// Finds a chunk through any of HDF5's indexes. The two arrays index chunks by number: their
// functions return entry `number` of the array whose header is at `address`, or nothing if that
// part of the array was never written.

#include "io/read/hdf5/format/chunk_index.hpp"

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <optional>

#include "dispatch/operations/event_math.hpp"
#include "io/read/hdf5/format/trees_and_heaps.hpp"

namespace densefold::detail {
namespace {

/// Reads the blocks of one array, each of which ends in a checksum.
struct array_reader {
  /// A header begins with its signature, its version and whether there are filters.
  hdf5_cursor header(std::uint64_t address, std::string_view signature, std::size_t size) const {
    hdf5_cursor bytes = blocks.read(file, address, 6 + size, block_cache::ending::checksum);
    bytes.expect(signature);
    bytes.version(1);
    return bytes.skip(1);
  }

  /// Any other block has the header's address next. This gives the `size` bytes after that.
  hdf5_cursor block(std::uint64_t address, std::string_view signature, std::uint64_t size) const {
    return header(address, signature, file.address_bytes() + size).skip(file.address_bytes());
  }

  /// A block with many entries stores them in pages, which follow its own `size` bytes.
  hdf5_cursor paged_entry(std::uint64_t block_address, std::uint64_t size, std::uint64_t count,
                          std::uint64_t number) const {
    const std::uint64_t page = number / page_entries;
    const std::uint64_t address =
        block_address + 10 + file.address_bytes() + size + page * (page_entries * entry_bytes + 4);
    const std::uint64_t in_page = std::min(page_entries, count - page * page_entries);
    return entry(blocks.read(file, address, in_page * entry_bytes, block_cache::ending::checksum),
                 number % page_entries);
  }

  hdf5_cursor entry(hdf5_cursor entries, std::uint64_t number) const {
    return entries.skip(number * entry_bytes).part(entry_bytes);
  }

  void take_page_size(hdf5_cursor& header) {
    const unsigned bits = header.byte();
    header.require(bits < 32, "has impossible pages");
    page_entries = std::uint64_t{1} << bits;
  }

  const hdf5_file& file;
  block_cache& blocks;
  std::size_t entry_bytes = 0;
  std::uint64_t page_entries = 1;
};

bool is_page_written(hdf5_cursor bitmap, std::uint64_t page) {
  return (bitmap.skip(page / 8).byte() << page % 8 & 0x80) != 0;
}

/// For a dataset that cannot grow.
std::optional<hdf5_cursor> in_fixed_array(const hdf5_file& file, std::uint64_t address,
                                          std::uint64_t number, block_cache& blocks) {
  array_reader array{file, blocks};
  hdf5_cursor header =
      array.header(address, "FAHD", 2 + file.length_bytes() + file.address_bytes());
  array.entry_bytes = header.byte();
  array.take_page_size(header);
  const std::uint64_t count = header.length(), block_address = header.address();
  if (number >= count || block_address == no_address) return std::nullopt;
  if (count <= array.page_entries) {
    return array.entry(array.block(block_address, "FADB", count * array.entry_bytes), number);
  }
  const std::uint64_t bitmap_bytes = (count - 1) / array.page_entries / 8 + 1;
  const hdf5_cursor bitmap = array.block(block_address, "FADB", bitmap_bytes);
  if (!is_page_written(bitmap, number / array.page_entries)) return std::nullopt;
  return array.paged_entry(block_address, bitmap_bytes, count, number);
}

/// For a dataset that can grow along one axis.
///
/// The index block has the first few entries. The rest come in generations (super blocks, in the
/// specification), each twice as large as the last: the data blocks double alternately in size and
/// in number. The index block points to the data blocks of the first generations, and to a
/// secondary block for each later one.
std::optional<hdf5_cursor> in_extensible_array(const hdf5_file& file, std::uint64_t address,
                                               std::uint64_t number, block_cache& blocks) {
  array_reader array{file, blocks};
  const std::size_t statistics_bytes = 6 * file.length_bytes(), pointer = file.address_bytes();
  hdf5_cursor header = array.header(address, "EAHD", 6 + statistics_bytes + pointer);
  array.entry_bytes = header.byte();
  const std::uint64_t number_bits = header.byte(), first_entries = header.byte();
  const std::uint64_t fewest_entries = header.byte(), fewest_pointers = header.byte();
  array.take_page_size(header);
  header.require(std::has_single_bit(fewest_entries) && std::has_single_bit(fewest_pointers),
                 "has impossible blocks");
  const std::uint64_t index_address = header.skip(statistics_bytes).address();
  if (index_address == no_address) return std::nullopt;

  const std::uint64_t generations = 1 + number_bits - std::countr_zero(fewest_entries);
  const std::uint64_t direct_generations =
      2 * static_cast<std::uint64_t>(std::bit_width(fewest_pointers >> 1));
  const std::uint64_t direct_blocks = 2 * (fewest_pointers - 1);
  hdf5_cursor index = array.block(index_address, "EAIB",
                                  first_entries * array.entry_bytes +
                                      (direct_blocks + generations - direct_generations) * pointer);
  if (number < first_entries) return array.entry(index, number);
  index.skip(first_entries * array.entry_bytes);

  number -= first_entries;
  const auto blocks_in = [](std::uint64_t generation) {
    return std::uint64_t{1} << generation / 2;
  };
  const std::uint64_t generation = std::bit_width(number / fewest_entries + 1) - 1;
  const std::uint64_t block_entries = fewest_entries << (generation + 1) / 2;
  number -= fewest_entries * ((std::uint64_t{1} << generation) - 1);
  const std::uint64_t block = number / block_entries;
  number %= block_entries;

  const std::size_t offset_bytes = (number_bits + 7) / 8;
  const std::uint64_t pages =
      block_entries > array.page_entries ? block_entries / array.page_entries : 0;
  hdf5_cursor pointers = index;
  if (generation < direct_generations) {
    for (std::uint64_t i = 0; i < generation; ++i) pointers.skip(blocks_in(i) * pointer);
  } else {
    index.skip((direct_blocks + generation - direct_generations) * pointer);
    const std::uint64_t secondary_address = index.address();
    if (secondary_address == no_address) return std::nullopt;
    const std::uint64_t bitmap_bytes = blocks_in(generation) * ((pages + 7) / 8);
    pointers = array.block(secondary_address, "EASB",
                           offset_bytes + bitmap_bytes + blocks_in(generation) * pointer);
    const hdf5_cursor bitmap = pointers.skip(offset_bytes).part(bitmap_bytes);
    if (pages > 0 && !is_page_written(bitmap, block * pages + number / array.page_entries)) {
      return std::nullopt;
    }
  }
  const std::uint64_t block_address = pointers.skip(block * pointer).address();
  if (block_address == no_address) return std::nullopt;
  if (pages > 0) return array.paged_entry(block_address, offset_bytes, block_entries, number);
  hdf5_cursor entries =
      array.block(block_address, "EADB", offset_bytes + block_entries * array.entry_bytes);
  return array.entry(entries.skip(offset_bytes), number);
}

/// Compares the numbers at `stored`, each times its `scale` if there are any, with `corner`.
std::strong_ordering compare_corner(hdf5_cursor stored, std::span<const std::uint64_t> corner,
                                    std::span<const std::uint64_t> scale = {}) {
  for (std::size_t axis = 0; axis < corner.size(); ++axis) {
    const std::uint64_t coordinate = stored.number(8) * (scale.empty() ? 1 : scale[axis]);
    if (coordinate != corner[axis]) return coordinate <=> corner[axis];
  }
  return std::strong_ordering::equal;
}

}  // namespace

chunk_index::chunk_index(hdf5_cursor layout, unsigned version, const hdf5_space& space,
                         std::size_t element_bytes, bool has_filters)
    : file_(&layout.file()), space_(space), has_filters_(has_filters) {
  if (version >= 4) {
    take_newer_layout(layout, element_bytes);
    return;
  }
  const std::size_t count = layout.byte();
  address_ = layout.skip(version < 3 ? 6 : 0).address();
  take_chunk_shape(layout, count, 4, element_bytes);
}

/// The size of an element counts as one more axis.
void chunk_index::take_chunk_shape(hdf5_cursor& layout, std::size_t count, std::size_t width,
                                   std::size_t element_bytes) {
  layout.require(count == space_.shape.size() + 1, "has chunks with the wrong number of axes");
  double bound = 1;
  chunk_bytes_ = 1;
  for (std::size_t axis = 0; axis < count; ++axis) {
    chunk_bytes_ *= chunk_shape_.emplace_back(layout.number(width));
    bound *= static_cast<double>(chunk_shape_.back());
  }
  layout.require(bound >= 1 && bound < 0x1p60 && chunk_shape_.back() == element_bytes,
                 "has chunks of an impossible shape");
  chunk_shape_.pop_back();
}

void chunk_index::take_newer_layout(hdf5_cursor& layout, std::size_t element_bytes) {
  const unsigned flags = layout.byte();
  filters_partial_chunks_ = (flags & 1) == 0;
  const std::size_t count = layout.byte(), width = layout.byte();
  take_chunk_shape(layout, count, width, element_bytes);
  const unsigned stated_kind = layout.byte();
  // The index's own header repeats these settings.
  constexpr std::array settings_bytes{0, 0, 0, 1, 5, 6};
  layout.require(stated_kind < settings_bytes.size(), "has an unknown kind of index");
  kind_ = static_cast<kind>(stated_kind);
  single_.size_bytes = chunk_bytes_;
  if (kind_ == kind::single && (flags & 2) != 0) {
    single_.size_bytes = layout.length();
    single_.skipped_filters = layout.number(4);
  }
  address_ = layout.skip(settings_bytes[stated_kind]).address();
  single_.file_offset = file_->offset_of(address_);
  if (kind_ == kind::tree2 && address_ != no_address) tree2_.emplace(*file_, address_);
}

std::optional<stored_chunk> chunk_index::locate(corner_span corner, block_cache& blocks) const {
  std::optional<stored_chunk> chunk = look_up(corner, blocks);
  for (std::size_t axis = 0; chunk && !filters_partial_chunks_ && axis < corner.size(); ++axis) {
    if (corner[axis] + chunk_shape_[axis] > space_.shape[axis]) chunk->skipped_filters = UINT32_MAX;
  }
  return chunk;
}

std::optional<stored_chunk> chunk_index::look_up(corner_span corner, block_cache& blocks) const {
  if (address_ == no_address) return std::nullopt;
  if (tree2_) return in_tree2(*tree2_, corner, blocks);
  if (kind_ == kind::tree1) return in_tree1(corner, blocks);
  const std::uint64_t number = number_of(corner);
  switch (kind_) {
    case kind::fixed_array: return described_by(in_fixed_array(*file_, address_, number, blocks));
    case kind::extensible_array:
      return described_by(in_extensible_array(*file_, address_, number, blocks));
    case kind::implicit:
      return stored_chunk{file_->offset_of(address_ + number * chunk_bytes_), chunk_bytes_};
    default: return number == 0 ? std::optional(single_) : std::nullopt;
  }
}

/// Chunks are numbered in row-major order of the largest shape, with an unlimited axis first.
std::uint64_t chunk_index::number_of(corner_span corner) const {
  const std::vector<std::uint64_t>& limits = space_.max_shape;
  const std::size_t unlimited = std::ranges::find(limits, hdf5_space::unlimited) - limits.begin();
  std::uint64_t number =
      unlimited < limits.size() ? corner[unlimited] / chunk_shape_[unlimited] : 0;
  for (std::size_t axis = 0; axis < limits.size(); ++axis) {
    if (axis == unlimited) continue;
    const std::uint64_t side = chunk_shape_[axis];
    number = number * ((limits[axis] + side - 1) / side) + corner[axis] / side;
  }
  return number;
}

/// A key has a chunk's size, its skipped filters, and its corner.
std::optional<stored_chunk> chunk_index::in_tree1(corner_span corner, block_cache& blocks) const {
  std::optional<unsigned> level;
  for (std::uint64_t address = address_;;) {
    const btree1_node node(*file_, address, 8 * (corner.size() + 2), level, blocks);
    const auto order = [&](std::size_t i) { return compare_corner(node.key(i).skip(8), corner); };
    const std::size_t count =
        first_not(std::size_t{0}, node.size, [&](std::size_t i) { return std::is_lteq(order(i)); });
    if (count == 0) return std::nullopt;
    address = node.child(count - 1);
    if (node.level == 0) {
      if (std::is_neq(order(count - 1))) return std::nullopt;
      hdf5_cursor key = node.key(count - 1);
      return stored_chunk{file_->offset_of(address), key.number(4),
                          static_cast<std::uint32_t>(key.number(4))};
    }
    level = node.level - 1;
  }
}

/// A record has an entry as in an array, and then the chunk's corner, counted in chunks.
std::optional<stored_chunk> chunk_index::in_tree2(const btree2& tree, corner_span corner,
                                                  block_cache& blocks) const {
  const std::size_t entry_bytes = tree.record_bytes() - 8 * corner.size();
  for (btree2::node_ref node = tree.root(); node.address != no_address;) {
    const hdf5_cursor records = tree.read(node, blocks);
    const auto record = [&](std::size_t i) {
      return hdf5_cursor(records).skip(i * tree.record_bytes());
    };
    const auto order = [&](std::size_t i) {
      return compare_corner(record(i).skip(entry_bytes), corner, chunk_shape_);
    };
    const std::size_t count =
        first_not(std::size_t{0}, node.size, [&](std::size_t i) { return std::is_lteq(order(i)); });
    if (count > 0 && std::is_eq(order(count - 1))) {
      return described_by(record(count - 1).part(entry_bytes));
    }
    if (node.depth == 0) break;
    node = tree.child(node, records, count);
  }
  return std::nullopt;
}

/// An entry has an address. With filters, it goes on with the size and the skipped filters.
std::optional<stored_chunk> chunk_index::described_by(std::optional<hdf5_cursor> entry) const {
  const std::uint64_t address = entry ? entry->address() : no_address;
  if (!entry || address == no_address) return std::nullopt;
  if (!has_filters_) return stored_chunk{file_->offset_of(address), chunk_bytes_};
  return stored_chunk{file_->offset_of(address), entry->number(entry->rest().size() - 4),
                      static_cast<std::uint32_t>(entry->number(4))};
}

}  // namespace densefold::detail
