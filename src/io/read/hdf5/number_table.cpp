#include <algorithm>

#include "io/read/diagnostics.hpp"
#include "io/read/hdf5/filters.hpp"
#include "io/read/hdf5/objects.hpp"
#include "io/read/tables/number_table.hpp"

namespace densefold::detail {
namespace {

using hdf5_coordinates = std::vector<std::uint64_t>;

/// Advances `position` in row-major order, by `steps`. Returns false after the last.
bool step_through(hdf5_coordinates& position, const hdf5_coordinates& steps,
                  const hdf5_coordinates& shape) {
  for (std::size_t axis = position.size(); axis-- > 0;) {
    position[axis] += steps[axis];
    if (position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

/// Copies the part of a chunk that lies within the dataset, a line at a time.
void copy_chunk(const hdf5_dataset& dataset, const hdf5_coordinates& sides,
                const hdf5_coordinates& corner, std::string_view chunk, std::string& all) {
  const hdf5_coordinates& shape = dataset.space.shape;
  hdf5_coordinates used(sides.size()), steps(sides.size(), 1), position(sides.size());
  for (std::size_t axis = 0; axis < sides.size(); ++axis) {
    used[axis] = std::min(sides[axis], shape[axis] - corner[axis]);
  }
  steps.back() = used.back();
  const std::size_t size = dataset.type.size_bytes;
  do {
    std::uint64_t from = 0, to = 0;
    for (std::size_t axis = 0; axis < sides.size(); ++axis) {
      from = from * sides[axis] + position[axis];
      to = to * shape[axis] + corner[axis] + position[axis];
    }
    chunk.copy(&all[to * size], used.back() * size, from * size);
  } while (step_through(position, steps, used));
}

std::string read_chunks(const hdf5_dataset& dataset, const chunk_index& chunks) {
  const std::string fill = dataset.fill_value();
  std::string all;
  for (std::uint64_t left = dataset.space.num_elements(); left > 0; --left) all += fill;
  block_cache blocks;
  scratch_bytes stored;
  std::array<scratch_bytes, 2> unfiltered;
  hdf5_coordinates corner(dataset.space.shape.size());
  do {
    const std::optional<stored_chunk> chunk = chunks.locate(corner, blocks);
    if (!chunk) continue;
    try {
      const std::string_view bytes = dataset.read_stored(*chunk, stored).value_or("");
      copy_chunk(dataset, chunks.chunk_shape(), corner,
                 undo_filters(dataset.filters, chunk->skipped_filters, bytes, chunks.chunk_bytes(),
                              unfiltered),
                 all);
    } catch (const damaged_chunk& damage) {
      fail_as_damaged(dataset.node.file().input(), chunk->file_offset, "a chunk of ",
                      dataset.node.path(), " ", damage.what());
    }
  } while (step_through(corner, chunks.chunk_shape(), dataset.space.shape));
  return all;
}

/// All of the elements, in row-major order.
std::string read_elements(const hdf5_dataset& dataset) {
  dataset.require_readable();
  const hdf5_file& file = dataset.node.file();
  const std::uint64_t count = dataset.space.num_elements();
  require_small(file.input(), static_cast<double>(count * dataset.type.size_bytes) / 8);
  if (count == 0) return {};
  if (dataset.chunks) return read_chunks(dataset, *dataset.chunks);
  std::string all(count * dataset.type.size_bytes, '\0');
  const std::uint64_t offset = dataset.contiguous_offset.value_or(0);
  if (file.input().read_at(offset, all) < all.size()) {
    fail_as_damaged(file.input(), offset, dataset.node.path(), " lies past the end of the file");
  }
  return all;
}

number_table table_of(const hdf5_dataset& dataset) {
  const input_file& input = dataset.node.file().input();
  const extents shape = array_shape(input, dataset.space.shape);
  const std::vector<stored_field>& fields = dataset.type.fields;
  if (!dataset.has_records()) dataset.number_type_of(fields[0]);
  return table_of_elements(input, read_elements(dataset), dataset.type.size_bytes, shape, fields);
}

}  // namespace

number_table read_hdf5_table(input_file& input) {
  if (!input.size_bytes()) input.copy_to_file();
  const hdf5_file file(input);
  if (file.is_cut()) fail<data_error>(input.name(), " was cut short");
  const hdf5_node root(file);
  const std::vector<std::string> names = root.names();
  std::vector<number_table> parts;
  for (const std::string& name : names) {
    const std::optional<hdf5_node> node = root.find(name);
    if (!node || !node->is_dataset()) break;
    const hdf5_dataset dataset(*node);
    if (names.size() == 1) return table_of(dataset);
    if (dataset.has_records() || dataset.space.shape.size() != 1) break;
    if (!parts.empty() && std::cmp_not_equal(dataset.space.shape[0], parts[0].shape[0])) break;
    require_small(input, static_cast<double>(dataset.space.shape[0] * names.size()));
    parts.push_back(table_of(dataset));
  }
  if (parts.empty() || parts.size() < names.size()) {
    fail<data_error>(input.name(),
                     " must hold one dataset, or columns of one length, and nothing else");
  }
  number_table table{{parts[0].shape[0], std::ssize(parts)}};
  for (const std::string& name : names) table.columns.push_back({name});
  for (std::size_t row = 0; row < parts[0].values.size(); ++row) {
    for (const number_table& column : parts) table.values.push_back(column.values[row]);
  }
  return table;
}

}  // namespace densefold::detail
