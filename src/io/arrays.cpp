#include "io/arrays.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/fail.hpp"
#include "core/visit_dtype.hpp"
#include "io/ascii.hpp"
#include "io/block_source.hpp"
#include "io/formats/npy_array.hpp"

namespace densefold::detail {
namespace {

void require_small(const input_file& file, double num_values) {
  if (num_values > 0x1p27) fail<limit_error>(file.name(), " has more than 2^27 numbers");
}

/// Where the cell that is `index`th in column-major order lies in row-major order.
std::uint64_t row_major_index(std::uint64_t index, const extents& shape) {
  std::uint64_t result = 0;
  for (const std::int64_t size : shape) {
    result = result * size + index % size;
    index /= size;
  }
  return result;
}

io::array read_npy_array(input_file& file) {
  const npy_array header(file);
  const std::optional<dtype> type = header.is_structured ? std::nullopt : header.fields[0].type;
  if (!type || header.fields[0].unit) {
    fail<data_error>(file.name(), " is not an array of plain numbers");
  }
  const extents shape = array_shape(file, header.shape);
  std::vector<double> values;  // It grows as they come, since the header may be wrong.
  while (values.size() < shape.num_elements()) {
    std::string bytes(file.peek(header.item_bytes).substr(0, header.item_bytes));
    if (bytes.size() < header.item_bytes) fail<data_error>(file.name(), " was cut short");
    file.consume(bytes.size());
    if (header.fields[0].is_big_endian) std::ranges::reverse(bytes);
    values.push_back(visit_dtype(
        *type, [&]<class T>(T) { return static_cast<double>(load_little<T>(bytes.data())); }));
  }
  if (!header.is_fortran_order) return {shape, std::move(values)};
  std::vector<double> by_row(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) by_row[row_major_index(i, shape)] = values[i];
  return {shape, std::move(by_row)};
}

/// Returns false unless all of the line's fields are numbers.
bool append_numbers(std::string_view line, std::vector<double>& values) {
  constexpr std::string_view separators = ",; \t\r\n";
  for (;;) {
    line.remove_prefix(std::min(line.find_first_not_of(separators), line.size()));
    if (line.empty()) return true;
    const std::string_view field = line.substr(0, line.find_first_of(separators));
    const char* const last = std::to_address(field.end());
    const auto [stop, problem] = std::from_chars(field.data(), last, values.emplace_back());
    if (problem != std::errc() || stop != last) return false;
    line.remove_prefix(field.size());
  }
}

/// With its line feed. Empty at the end, and valid until the next.
std::string_view take_line(input_file& file) {
  constexpr std::size_t max_line_bytes = std::size_t{4} << 20;
  std::string_view ahead = file.peek(1);
  if (ahead.find('\n') == ahead.npos) ahead = file.peek(max_line_bytes);
  const std::string_view line = ahead.substr(0, std::min(ahead.find('\n'), ahead.size()) + 1);
  if (line.size() >= max_line_bytes) fail<data_error>(file.name(), " has a line of over 4 MiB");
  file.consume(line.size());
  return line;
}

io::array read_text_array(input_file& file) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (file.peek().starts_with(byte_order_mark)) file.consume(byte_order_mark.size());
  std::vector<double> values;
  std::int64_t rows = 0;
  bool may_be_names = true;
  std::uint64_t number = 1;
  for (std::string_view line = take_line(file); !line.empty(); line = take_line(file), ++number) {
    line = trimmed(line.substr(0, line.find_first_of("#\n")));
    if (line.empty()) continue;
    const bool is_names =
        std::exchange(may_be_names, false) && std::ranges::none_of(line, is_digit);
    if (is_names) continue;
    const std::size_t before = values.size();
    if (!append_numbers(line, values)) {
      fail<data_error>(file.name(), ": line ", number, " is not all numbers: ", excerpt(line));
    }
    if (rows > 0 && values.size() - before != before / rows) {
      fail<data_error>(file.name(), ": line ", number, " has ", values.size() - before,
                       " numbers, and those before it ", before / rows);
    }
    require_small(file, static_cast<double>(values.size()));
    ++rows;
  }
  return {{rows, std::ssize(values) / std::max<std::int64_t>(rows, 1)}, std::move(values)};
}

}  // namespace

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

}  // namespace densefold::detail

densefold::io::array densefold::io::read_array(const std::filesystem::path& path) {
  detail::input_file file(path);
  const std::string_view start = file.peek();
  if (start.starts_with("\x93NUMPY")) return detail::read_npy_array(file);
  if (start.starts_with("\x89HDF")) return detail::read_hdf5_array(file);
  return detail::read_text_array(file);
}
