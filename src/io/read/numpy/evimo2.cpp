// EVIMO2: a folder with a .npy file of times in seconds, one of N x 2 coordinates, and one of
// polarities.

#include "base/types.hpp"
#include "io/read/formats.hpp"
#include "io/read/tables/column_source.hpp"

namespace densefold::detail {
namespace {

column_file whole_npy_column(const std::filesystem::path& path) {
  std::optional<column_file> column =
      column_file::from_npy(std::make_unique<input_file>(path), path.filename());
  if (!column) fail<data_error>(path.string(), " does not hold one number for each event");
  return *std::move(column);
}

column_file coordinate_column(const std::filesystem::path& path, std::size_t axis) {
  auto file = std::make_unique<input_file>(path);
  const npy_array array(*file);
  const std::optional<dtype> type = array.is_structured ? std::nullopt : array.fields[0].type;
  if (!type || array.shape.size() != 2 || array.shape[1] != 2 ||
      array.shape[0] > INT64_MAX / 2 / array.item_bytes) {
    fail<data_error>(path.string(), " does not hold two numbers for each event");
  }
  const std::uint64_t size = array.shape[0];
  file->seek(file->position_bytes() +
             axis * array.item_bytes * (array.is_fortran_order ? size : 1));
  return {std::move(file),
          {.name = path.filename(), .type = type, .is_big_endian = array.fields[0].is_big_endian},
          size,
          array.item_bytes * (array.is_fortran_order ? 1 : 2)};
}

}  // namespace

std::unique_ptr<event_source> open_evimo2(input_file& folder, const io::open_options& options) {
  if (!options.columns.empty()) {
    fail<argument_error>(the_option("columns"), " is not for ", folder.name(),
                         ", whose files name them");
  }
  const std::vector<std::filesystem::path>& parts = folder.parts();
  std::vector<column_file> columns;
  columns.push_back(whole_npy_column(parts.at(0)));
  columns.push_back(coordinate_column(parts.at(1), 0));
  columns.push_back(coordinate_column(parts.at(1), 1));
  columns.push_back(whole_npy_column(parts.at(2)));
  io::open_options settled = options;
  if (!settled.time_unit && is_float(columns[t_field].field().type.value_or(dtype::uint8))) {
    settled.time_unit = io::time_unit::s;
  }
  return std::make_unique<column_source>(folder, "evimo2", std::move(columns), settled);
}

}  // namespace densefold::detail
