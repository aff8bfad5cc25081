// Files that say where windows lie.

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "io/read/tables/column_names.hpp"
#include "io/read/tables/number_table.hpp"
#include "io/read/tables/stored_values.hpp"

namespace densefold::detail {
namespace {

class window_table {
 public:
  explicit window_table(const std::filesystem::path& path)
      : file_(path), table_(read_number_table(file_)) {
    if (table_.values.empty()) fail<data_error>(file_.name(), " has no times");
    if (table_.shape.rank() > 2) refuse_shape("a row for each window");
    table_.columns.resize(table_.values.size() / table_.shape[0]);
  }

  std::vector<std::int64_t> ends() const {
    const std::size_t width = table_.columns.size();
    if (width == 1) return times(0);
    const bool is_one_row = table_.shape[0] == 1 && width > 2 && !has_named_edge();
    if (is_one_row) {
      std::vector<std::int64_t> all(width);
      for (std::size_t column = 0; column < width; ++column) all[column] = times(column)[0];
      return all;
    }
    const bool has_starts = column_for(time_role::start).has_value();
    for (const time_role role : {time_role::end, time_role::moment}) {
      if (const auto column = column_for(role); column && !has_starts) return times(*column);
    }
    refuse_shape(
        "one end in each row, or a column named end",
        width == 2 || has_starts ? compose(". For pairs, use ", the_option("windows")) : message());
  }

  std::vector<interval> windows() const {
    std::optional<std::size_t> start = column_for(time_role::start);
    const std::optional<std::size_t> duration = column_for(time_role::duration);
    std::optional<std::size_t> end = column_for(time_role::end);
    if (table_.columns.size() == 2 && !has_named_edge()) {
      refuse_column_numbers();
      start = 0;
      end = 1;
    }
    if (!start || !(end || duration)) {
      refuse_shape("a start and an end in each row, or columns named start and end",
                   table_.columns.size() == 1
                       ? compose(". For ends alone, use ", the_option("ends"))
                       : message());
    }
    const std::vector<std::int64_t> starts = times(*start), others = times(end ? *end : *duration);
    std::vector<interval> list(starts.size());
    for (std::size_t i = 0; i < list.size(); ++i) {
      list[i] = {starts[i], end ? others[i] : starts[i] + others[i]};
    }
    return list;
  }

 private:
  bool has_named_edge() const {
    return std::ranges::any_of(table_.columns, [](const number_column& column) {
      const std::optional<time_role> role = time_role_of(column.name);
      return role && role != time_role::moment;
    });
  }

  /// The column with that role. Among several, such as "start_frame" and "start_us", it is the one
  /// that names a time.
  std::optional<std::size_t> column_for(time_role role) const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      if (time_role_of(table_.columns[i].name) == role) found.push_back(i);
    }
    if (found.size() > 1) {
      std::erase_if(found, [&](std::size_t i) { return !mentions_time(table_.columns[i].name); });
    }
    return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
  }

  /// pandas writes "0,1" above columns that have no names.
  void refuse_column_numbers() const {
    const std::vector<double>& all = table_.values;
    if (!is_text_ || all.size() < 4 || all[0] != 0 || all[1] != 1 || all[3] - all[2] <= 1) return;
    if (!table_.columns[0].name.empty()) return;
    fail<data_error>(file_.name(),
                     ": its first line, 0 and 1, may be a window or the numbers of "
                     "the columns; begin the file with the names start and end");
  }

  std::vector<std::int64_t> times(std::size_t index) const {
    const number_column& column = table_.columns[index];
    const std::optional<io::time_unit> unit =
        column.unit ? column.unit : unit_by_name(file_, column.name);
    const time_scale scale{unit.value_or(io::time_unit::us)};
    if (!column.flaw.empty()) fail<data_error>(file_.name(), ", ", column.flaw);
    if (scale.exponent() <= 0 && !column.doubt.empty()) {
      fail<data_error>(file_.name(), ", ", column.doubt);
    }
    const double factor = std::pow(10, scale.exponent());
    std::vector<std::int64_t> all;
    for (std::size_t i = index; i < table_.values.size(); i += table_.columns.size()) {
      const double stored = table_.values[i];
      if (!(std::abs(stored * factor) < 0x1p53) || (!unit && stored != std::trunc(stored))) {
        fail<data_error>(file_.name(), ": row ", all.size() + 1, " has the time ", stored,
                         "; expected whole microseconds, below 2^53, or a unit in the column's "
                         "name, as in end_s");
      }
      all.push_back(std::llround(stored * factor));
    }
    return all;
  }

  [[noreturn]] void refuse_shape(std::string_view expected, const message& advice = {}) const {
    std::string names;
    for (const number_column& column : table_.columns) {
      if (!column.name.empty()) names.append(names.empty() ? "" : ", ").append(column.name);
    }
    fail<data_error>(file_.name(), " has the shape ", to_string(table_.shape),
                     names.empty() ? "" : " and the columns " + excerpt(names), "; expected ",
                     expected, advice);
  }

  input_file file_;
  number_table table_;
  bool is_text_ = !table_.columns.empty();
};

}  // namespace
}  // namespace densefold::detail

namespace densefold::io {

std::vector<interval> read_windows(const std::filesystem::path& path) {
  return detail::window_table(path).windows();
}

std::vector<std::int64_t> read_window_ends(const std::filesystem::path& path) {
  return detail::window_table(path).ends();
}

}  // namespace densefold::io
