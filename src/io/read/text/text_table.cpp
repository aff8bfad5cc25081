// A small table of numbers in text, with whatever a spreadsheet puts around it.

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "io/read/tables/column_names.hpp"
#include "io/read/tables/number_table.hpp"
#include "io/read/text/text_fields.hpp"

namespace densefold::detail {
namespace {

using cell_row = std::vector<std::string_view>;

struct table_line {
  std::string_view text;  ///< Without a comment's mark, or a comment after numbers.
  std::size_t number;
  bool is_comment;
};

bool starts_like_a_value(std::string_view text) {
  return parse_number(text) || (!text.empty() && contains("0123456789#", text.substr(0, 1)));
}

/// The file's lines, except those that have only separators and quotes.
std::vector<table_line> filled_lines(input_file& file) {
  constexpr std::size_t max_bytes = std::size_t{256} << 20;
  std::string_view rest = file.peek(max_bytes + 1);
  if (rest.size() > max_bytes) fail<limit_error>(file.name(), " has more than 256 MiB of text");
  rest = without_byte_order_mark(rest);
  const auto is_content = [](char c) { return c != '"' && !contains(text_separators, {&c, 1}); };
  std::vector<table_line> lines;
  for (std::size_t number = 1; const auto line = take_text_line(rest, true); ++number) {
    const std::optional<std::string_view> comment = comment_in(*line);
    std::string_view text = comment.value_or(*line);
    if (const std::size_t mark = text.find('#');
        mark != text.npos && starts_like_a_value(trimmed(text)) && comment_in(text.substr(mark))) {
      text = text.substr(0, mark);
    }
    if (std::ranges::any_of(text, is_content)) {
      lines.push_back({text, number, comment.has_value()});
    }
  }
  return lines;
}

/// Whether a spreadsheet has saved a long number as it displays it, such as 1.58916E+15.
bool has_lost_digits(std::string_view cell, double value) {
  const std::size_t exponent = cell.find_first_of("eE");
  return std::abs(value) >= 1e11 && exponent > 2 && exponent < 10;
}

class table_parser {
 public:
  explicit table_parser(input_file& file) : file_(file), lines_(filled_lines(file)) {}

  number_table parse() && {
    const auto last =
        std::ranges::find(lines_.rbegin(), lines_.rend(), false, &table_line::is_comment);
    if (last == lines_.rend()) return {{0, 0}};
    separator_ = separator_in(last->text);
    const std::size_t first_row = find_header(cells_of(*last));
    for (std::size_t i = first_row; i < lines_.size(); ++i) {
      if (!lines_[i].is_comment) rows_.push_back(lines_[i]);
    }
    choose_columns();
    require_small(file_, static_cast<double>(rows_.size() * indices_.size()));
    for (const table_line& row : rows_) take_row(row);
    table_.shape = {std::ssize(rows_), std::ssize(indices_)};
    return std::move(table_);
  }

 private:
  /// Unlike `text_separators`, this tries "|" before a tab, which may only be padding beside it.
  static char separator_in(std::string_view line) {
    cell_row cells;
    for (const char separator : std::string_view(";|\t,")) {
      split_fields(line, separator, cells);
      if (cells.size() > 1) return separator;
    }
    return ' ';
  }

  cell_row cells_of(const table_line& line) const {
    cell_row cells;
    // Some lines may use tabs, and others spaces.
    const bool has_no_tab = separator_ == '\t' && !contains(line.text, "\t");
    split_fields(line.text, has_no_tab ? ' ' : separator_, cells);
    cells.resize(filled_size(cells));
    return cells;
  }

  /// The names that pandas gives to columns without any: 0, 1, 2, after a blank for its index.
  static bool names_columns_by_number(std::span<const std::string_view> cells) {
    const bool has_index = !cells.empty() && cells[0].empty();
    return cells.size() > (has_index ? 1 : 2) && is_numbering(cells.subspan(has_index ? 1 : 0));
  }

  /// A line is a row if it has a value in a column where the last line has a number. So a damaged
  /// row still counts as a row, and gives its error.
  static bool is_row(const cell_row& cells, const cell_row& last) {
    for (std::size_t i = 0; i < std::min(cells.size(), last.size()); ++i) {
      if (starts_like_a_value(cells[i]) && (i == 0 || parse_number(last[i]))) return true;
    }
    return false;
  }

  /// Returns where the rows begin. The header is the last line above them that names a time, or
  /// else the last that is no comment.
  std::size_t find_header(const cell_row& last) {
    bool names_a_time = false;
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      cell_row cells = cells_of(lines_[i]);
      const bool is_comment = lines_[i].is_comment;
      const bool is_pandas_header = i == 0 && lines_.size() > 1 && names_columns_by_number(cells) &&
                                    !cells_of(lines_[1]).front().empty();
      if (!is_comment && !is_pandas_header && is_row(cells, last)) return i;
      join_units_to_names(cells, separator_);
      if (separator_ == ' ' && last.size() == 1) cells = {trimmed(lines_[i].text)};
      if (!is_comment && !names_.empty() && std::ranges::all_of(cells, is_unit_or_blank)) {
        for (std::size_t c = 0; c < std::min(cells.size(), names_.size()); ++c) {
          names_[c].append(" ").append(cells[c]);
        }
        continue;
      }
      const bool is_of_times =
          cells.size() >= last.size() && std::ranges::any_of(cells, is_time_name);
      if (names_a_time && !is_of_times && !is_comment) return i;
      if (is_of_times || (!is_comment && cells.size() >= last.size())) {
        names_.assign(cells.begin(), cells.end());
        names_a_time = is_of_times && !is_comment;
      }
    }
    return lines_.size();
  }

  /// Leaves out the empty columns, and the index that pandas writes.
  void choose_columns() {
    std::vector<bool> is_filled;
    bool counts_rows = true;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const cell_row cells = cells_of(rows_[i]);
      is_filled.resize(std::max(is_filled.size(), cells.size()));
      for (std::size_t c = 0; c < cells.size(); ++c)
        is_filled[c] = is_filled[c] || !cells[c].empty();
      counts_rows &= !cells.empty() && cells[0] == std::to_string(i);
    }
    const bool has_index =
        names_.size() > 1 && (names_[0] == "Unnamed: 0" || (names_[0].empty() && counts_rows));
    names_.resize(is_filled.size());
    for (std::size_t c = has_index ? 1 : 0; c < is_filled.size(); ++c) {
      if (!is_filled[c]) continue;
      indices_.push_back(c);
      table_.columns.push_back({names_[c]});
    }
    has_ungrouped_.resize(indices_.size());
  }

  void take_row(const table_line& row) {
    const cell_row cells = cells_of(row);
    for (std::size_t c = 0; c < indices_.size(); ++c) {
      const std::string_view cell = indices_[c] < cells.size() ? cells[indices_[c]] : "";
      const std::optional<double> value = parse_number(cell);
      table_.values.push_back(value.value_or(NAN));
      number_column& column = table_.columns[c];
      const auto about_cell = [&](std::string_view why) {
        return concat("line ", row.number, ": ", excerpt(cell), " ", why);
      };
      if (!column.flaw.empty()) continue;
      if (!value) {
        column.flaw = cell.empty()
                          ? concat("line ", row.number, " has nothing in column ", indices_[c] + 1)
                          : about_cell("is not a number");
      } else if (has_lost_digits(cell, *value)) {
        column.flaw = about_cell("has lost digits; save the cells as numbers with no exponent");
      } else if (has_ungrouped_[c] || !could_be_grouped(cell)) {
        has_ungrouped_[c] = true;
        column.doubt.clear();
      } else if (cell.size() > 3 && column.doubt.empty()) {
        column.doubt = about_cell("may have a thousands separator; save the file without those");
      }
    }
  }

  const input_file& file_;
  std::vector<table_line> lines_;
  char separator_ = ' ';
  std::vector<std::string> names_;
  std::vector<table_line> rows_;
  std::vector<std::size_t> indices_;  ///< The cell of each of the table's columns.
  std::vector<bool> has_ungrouped_;
  number_table table_;
};

}  // namespace

number_table read_text_table(input_file& file) { return table_parser(file).parse(); }

}  // namespace densefold::detail
