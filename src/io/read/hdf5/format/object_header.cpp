#include "io/read/hdf5/format/object_header.hpp"

#include <algorithm>

#include "io/read/hdf5/format/heaps.hpp"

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

}  // namespace densefold::detail
