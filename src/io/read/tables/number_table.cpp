#include "io/read/tables/number_table.hpp"

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/types.hpp"
#include "io/read/block_source.hpp"
#include "io/read/formats.hpp"
#include "io/read/numpy/npy_array.hpp"

namespace densefold::detail {
namespace {

/// Where the cell that is `index`th in column-major order lies in row-major order.
std::uint64_t row_major_index(std::uint64_t index, const extents& shape) {
  std::uint64_t result = 0;
  for (const std::int64_t size : shape) {
    result = result * size + index % size;
    index /= size;
  }
  return result;
}

number_table read_npy_table(input_file& file) {
  const npy_array header(file);
  if (!header.is_structured && !header.fields[0].type) {
    fail<data_error>(file.name(), " is not an array of plain numbers");
  }
  const std::vector<stored_field> fields(header.fields.begin(), header.fields.end());
  const extents shape = array_shape(file, header.shape);
  const std::uint64_t size = shape.num_elements() * header.item_bytes;
  require_small(file, static_cast<double>(size) / 8);
  const std::string_view elements = file.peek(size).substr(0, size);
  if (elements.size() < size) fail<data_error>(file.name(), " was cut short");
  number_table table = table_of_elements(file, elements, header.item_bytes, shape, fields);
  if (header.is_fortran_order && !header.is_structured) {
    const std::vector<double> by_column = table.values;
    for (std::size_t i = 0; i < by_column.size(); ++i) {
      table.values[row_major_index(i, shape)] = by_column[i];
    }
  }
  return table;
}

double value_in(std::string_view element, const stored_field& field) {
  if (!field.type) return 0;
  std::array<char, 8> bytes{};
  const std::size_t size = element.copy(bytes.data(), size_of(*field.type), field.offset);
  if (field.is_big_endian) std::reverse(bytes.begin(), bytes.begin() + size);
  return visit_dtype(*field.type,
                     [&]<class T>(T) { return static_cast<double>(load_little<T>(bytes.data())); });
}

}  // namespace

void require_small(const input_file& file, double num_values) {
  if (num_values > 0x1p27) fail<limit_error>(file.name(), " has more than 2^27 numbers");
}

extents array_shape(const input_file& file, const std::vector<std::uint64_t>& sizes) {
  if (sizes.empty() || sizes.size() > extents::max_rank) {
    fail<data_error>(file.name(), " has ", sizes.size(), " axes; expected 1 to ",
                     extents::max_rank);
  }
  double bound = 1;
  for (const std::uint64_t size : sizes) bound *= std::max(static_cast<double>(size), 1.0);
  require_small(file, bound);
  return extents(std::vector<std::int64_t>(sizes.begin(), sizes.end()));
}

number_table table_of_elements(const input_file& file, std::string_view elements,
                               std::size_t element_bytes, const extents& shape,
                               std::span<const stored_field> fields) {
  number_table table{shape};
  const bool has_records = fields.size() != 1 || !fields[0].name.empty();
  if (has_records) {
    if (shape.rank() != 1) fail<data_error>(file.name(), " has records along more than one axis");
    table.shape = {shape[0], std::ssize(fields)};
    require_small(file, static_cast<double>(table.shape.num_elements()));
    for (const stored_field& each : fields) {
      const std::string flaw = "the field " + excerpt(each.name) + " is not a number";
      table.columns.push_back({each.name, each.unit, each.type ? "" : flaw});
    }
  } else if (fields[0].unit && shape.rank() <= 2) {
    table.columns.assign(shape.rank() == 2 ? shape[1] : 1, {.unit = fields[0].unit});
  }
  for (; !elements.empty(); elements.remove_prefix(element_bytes)) {
    for (const stored_field& each : fields) table.values.push_back(value_in(elements, each));
  }
  return table;
}

number_table read_number_table(input_file& file) {
  if (file.peek().empty()) return {{0, 0}};
  const file_format& format = format_of(file);
  if (format.open == open_npy) return read_npy_table(file);
  if (format.open == open_hdf5) return read_hdf5_table(file);
  if (format.open == open_text) return read_text_table(file);
  fail<data_error>(file.name(), " is ",
                   format.open == open_zip ? "a ZIP archive, such as a workbook" : format.what,
                   "; expected numbers in .npy, HDF5 or text");
}

}  // namespace densefold::detail

densefold::io::array densefold::io::read_array(const std::filesystem::path& path) {
  detail::input_file file(path);
  detail::number_table table = detail::read_number_table(file);
  for (const detail::number_column& column : table.columns) {
    if (!column.flaw.empty()) detail::fail<data_error>(file.name(), ", ", column.flaw);
  }
  return {table.shape, std::move(table.values)};
}
