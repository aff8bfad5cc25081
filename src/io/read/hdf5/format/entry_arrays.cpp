#include "io/read/hdf5/format/entry_arrays.hpp"

#include <algorithm>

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

}  // namespace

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

// The index block has the first few entries. The rest come in generations (super blocks, in the
// specification), each twice as large as the last: the data blocks double alternately in size and
// in number. The index block points to the data blocks of the first generations, and to a secondary
// block for each later one.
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
  const std::uint64_t direct_generations = 2 * std::uint64_t{std::bit_width(fewest_pointers >> 1)};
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

}  // namespace densefold::detail
