#include <algorithm>

#include "base/text.hpp"
#include "base/wording.hpp"
#include "io/read/tables/column_values.hpp"
#include "io/read/text/text.hpp"
#include "io/read/text/text_fields.hpp"

namespace densefold::detail {
namespace {

using text_row = std::vector<std::string_view>;

text_row fields_of(std::string_view line, char separator) {
  text_row fields;
  split_fields(line, separator, fields);
  return fields;
}

std::size_t count_numbers(const text_row& fields) {
  return std::ranges::count_if(fields, [](auto field) { return parse_number(field).has_value(); });
}

text_row without_empty(text_row fields) {
  std::erase(fields, "");
  return fields;
}

/// pandas's header for four unnamed columns. It cannot be an event, whose p would be 2 or 3.
bool is_pandas_header(const text_row& fields) { return fields.size() == 4 && is_numbering(fields); }

/// Why `line` is not a row, in words that follow the line in an error.
std::string fault_of(std::string_view line) {
  text_row most;
  for (const char separator : text_separators) {
    text_row fields = fields_of(line, separator);
    if (count_numbers(fields) > count_numbers(most)) most = std::move(fields);
  }
  const auto odd = std::ranges::find_if(most, [](auto field) { return !parse_number(field); });
  if (odd == most.end()) return concat(" has ", counted(most.size(), "number"));
  return concat(" has ", excerpt(*odd), ", which is not a plain number");
}

std::optional<events::sensor_size> sensor_from(const text_row& fields) {
  if (fields.size() != 2) return std::nullopt;
  return sensor_if_valid(small_number(fields[0]), small_number(fields[1]));
}

class layout_finder {
 public:
  layout_finder(input_file& file, const io::open_options& options)
      : file_(file), options_(options) {
    start_ = file.peek().substr(0, input_file::block_bytes);
    is_whole_file_ = start_.size() < input_file::block_bytes;
    std::string_view rest = without_byte_order_mark(start_);
    while (const auto line = take_text_line(rest, is_whole_file_)) {
      lines_.push_back(*line);
      if (!first_row_ && find_separator(*line)) first_row_ = lines_.size() - 1;
      if (first_row_ && lines_.size() - *first_row_ == sampled_lines) break;
    }
  }

  text_layout find() {
    if (!first_row_) return without_rows();
    take_rows(*first_row_);
    read_lines_above();
    choose_columns();
    choose_unit();
    choose_polarity_code();
    file_.consume(layout_.lines_above < lines_.size()
                      ? lines_[layout_.lines_above].data() - start_.data()
                      : start_.size());
    return layout_;
  }

 private:
  static constexpr std::size_t sampled_lines = 1024;

  bool find_separator(std::string_view line) {
    if (comment_in(line)) return false;
    for (const char separator : text_separators) {
      const text_row fields = without_empty(fields_of(line, separator));
      if (count_numbers(fields) < 4 || is_pandas_header(fields)) continue;
      // So that a title such as "Run 3 of 12 at 20 lux, 5 m" is no row.
      if (separator == ' ' && 2 * count_numbers(fields) <= fields.size()) continue;
      layout_.separator = separator;
      return true;
    }
    return false;
  }

  /// A header alone is a recording with no events.
  text_layout without_rows() {
    std::erase_if(lines_, [](std::string_view line) { return trimmed(line).empty(); });
    const std::string_view last = lines_.empty() ? "" : lines_.back();
    layout_.sensor = geometry_in(last);
    if (!is_whole_file_ || !(layout_.sensor || indices_by_mention(last))) {
      const std::string_view typical = lines_.empty() ? "" : lines_[lines_.size() / 2];
      fail<data_error>(
          file_.name(), " is text, but no line ", is_whole_file_ ? "" : "in its first 128 KiB ",
          "has four numbers, for t, x, y and p: ", excerpt(typical), fault_of(typical));
    }
    file_.consume(start_.size());
    return layout_;
  }

  void take_rows(std::size_t first) {
    const text_row first_fields = fields_of(lines_[first], layout_.separator);
    layout_.min_fields = layout_.max_fields = filled_size(first_fields);
    written_fields_ = first_fields.size();
    for (std::size_t i = first; i < lines_.size(); ++i) {
      text_row fields = fields_of(lines_[i], layout_.separator);
      if (!comment_in(lines_[i]) && fields.size() >= layout_.min_fields)
        rows_.push_back(std::move(fields));
    }
    // The file may have been cut inside its last number.
    const std::size_t count = rows_.size();
    const std::string_view last = rows_.back().back();
    if (count > 1 && last.end() == start_.end() && last.size() < rows_[count - 2].back().size()) {
      rows_.pop_back();
    }
    // A damaged first row must give its error, and not pass for a title.
    layout_.lines_above = first;
    for (std::size_t i = first; i-- > 0;) {
      const text_row fields = without_empty(fields_of(lines_[i], layout_.separator));
      if (fields.empty() || comment_in(lines_[i])) continue;
      const std::size_t numbers = count_numbers(fields);
      const bool is_mostly_numbers = numbers >= 3 && 2 * numbers > fields.size();
      const bool starts_like_a_row = numbers >= 2 && parse_number(fields[0]);
      if (!(is_mostly_numbers || starts_like_a_row) || is_pandas_header(fields) || size_in_line(i))
        break;
      layout_.lines_above = i;
    }
  }

  /// E2VID's input begins with the width and the height.
  std::optional<events::sensor_size> size_in_line(std::size_t index) const {
    return index == 0 ? sensor_from(fields_of(lines_[0], ' ')) : std::nullopt;
  }

  std::optional<events::sensor_size> geometry_in(std::string_view line) const {
    constexpr std::string_view key = "geometry:";
    const std::size_t at = line.find(key);
    if (at == line.npos) return std::nullopt;
    std::string sizes(line.substr(at + key.size()));
    std::ranges::replace_if(sizes, [](char c) { return contains(",;|\"x", {&c, 1}); }, ' ');
    return sensor_from(fields_of(sizes, ' '));
  }

  /// Reads names, units and the sensor's size. If two lines disagree, the later one wins.
  void read_lines_above() {
    for (std::size_t i = 0; i < layout_.lines_above; ++i) {
      const std::optional<std::string_view> comment = comment_in(lines_[i]);
      const std::string_view line = comment.value_or(lines_[i]);
      const text_row fields = fields_of(line, layout_.separator);
      if (filled_size(fields) == 0) continue;

      if (const auto geometry = geometry_in(line)) {
        layout_.sensor = geometry;  // Prophesee's sample decoder.
        customary_ = {3, 0, 1, 2};
      } else if (const auto size = size_in_line(i)) {
        layout_.sensor = size;
        customary_ = {0, 1, 2, 3};
      } else if (const std::optional<text_row> names = names_in(line, comment.has_value())) {
        names_ = *names;
        units_.clear();
        unread_line_.reset();
      } else if (!comment && !names_.empty() && count_numbers(fields) > 0) {
        layout_.lines_above = i;  // A damaged row, since it follows the header.
      } else {
        if (!comment && !names_.empty() && fields.size() <= written_fields_) units_ = fields;
        if (!comment && count_numbers(fields) == 0) unread_line_ = line;
        if (const auto indices = indices_by_mention(line)) mentioned_ = indices;
        if (const auto unit = unit_by_mention(line)) mentioned_unit_ = unit;
      }
    }
    layout_.max_fields = std::max(layout_.max_fields, names_.size());
  }

  /// The names of the columns, if `line` has one for each, and some are of an event's fields.
  std::optional<text_row> names_in(std::string_view line, bool is_comment) const {
    for (const char separator : layout_.separator + std::string(text_separators)) {
      text_row names = fields_of(line, separator);
      join_units_to_names(names, separator);
      names.resize(filled_size(names));
      const bool fits = names.size() >= layout_.min_fields && names.size() <= written_fields_;
      if (fits && count_named_fields(names) >= (is_comment ? 3 : 2)) return names;
    }
    return std::nullopt;
  }

  void choose_columns() {
    if (!options_.columns.empty()) {
      layout_.indices = indices_by_option(file_, options_.columns, layout_.max_fields);
      return;
    }
    if (!names_.empty()) {
      layout_.indices = indices_by_name(file_, names_);
      return;
    }
    // Spreadsheets leave empty columns.
    std::vector<std::size_t> filled;
    std::vector<column_sample> samples;
    for (std::size_t column = 0; column < layout_.min_fields; ++column) {
      if (rows_[0][column].empty()) continue;
      filled.push_back(column);
      samples.push_back(sample(column));
    }
    const std::optional<column_indices> hinted = mentioned_ ? mentioned_ : customary_;
    layout_.indices =
        hinted && values_fit(samples, *hinted) ? *hinted : indices_by_value(file_, samples);
    if (layout_.indices != hinted && (mentioned_ || is_unread_header())) {
      fail<data_error>(file_.name(), ": the order of the columns is ambiguous. Their values fit ",
                       to_string(layout_.indices),
                       ", which the text above them does not bear out; give it with ",
                       the_option("columns"));
    }
    for (std::size_t& index : layout_.indices) index = filled[index];
  }

  bool is_unread_header() const {
    return unread_line_ &&
           filled_size(fields_of(*unread_line_, layout_.separator)) == layout_.min_fields;
  }

  void choose_unit() {
    const std::size_t column = layout_.indices[t_field];
    std::optional<io::time_unit> stated = options_.time_unit;
    if (!stated && column < names_.size()) stated = unit_by_name(file_, names_[column]);
    if (!stated && column < units_.size()) stated = unit_by_name(file_, units_[column]);
    if (stated != io::time_unit::s && stated != io::time_unit::ms)
      refuse_grouped_digits(column, stated.has_value());
    if (stated) {
      layout_.scale = {*stated};
      return;
    }
    const column_sample times = sample(column);
    const io::time_unit unit = default_unit_of(times);
    layout_.scale = {unit, true};
    if (mentioned_unit_ == unit) return;
    if (mentioned_unit_) fail_in_doubt(file_, unit, "the text above them names another unit");
    if (unit == io::time_unit::us && !times.empty() && std::ranges::max(times) < 1000 &&
        has_mark(column) && !has_mark(layout_.indices[x_field])) {
      fail_in_doubt(file_, unit, "they are written with decimals, as seconds would be");
    }
    layout_.scale.unit = unit_by_value(file_, [&](event_field field) {
      return field == t_field ? times : sample(layout_.indices[field]);
    });
  }

  void choose_polarity_code() {
    const std::size_t column = layout_.indices[p_field];
    const auto is_off = [&](const text_row& row) {
      return column < row.size() && (row[column] == "0" || row[column] == "-1");
    };
    // Nearly always one of the first rows settles it, and the rest need not be parsed.
    if (std::ranges::none_of(rows_, is_off)) layout_.polarities = polarity_code_of(sample(column));
  }

  bool has_mark(std::size_t column) const {
    return column < rows_[0].size() &&
           rows_[0][column].find_first_of(".,") != std::string_view::npos;
  }

  void refuse_grouped_digits(std::size_t column, bool is_unit_stated) const {
    std::string_view marked;
    bool has_unmarked = false;
    for (const text_row& row : rows_) {
      if (column >= row.size() || row[column].empty()) continue;
      if (!could_be_grouped(row[column])) return;
      if (row[column].size() > 3) marked = row[column];
      has_unmarked |= row[column].size() <= 3;
    }
    // Plain "1.250" throughout is refused later, as possible milliseconds.
    if (marked.empty() || !(is_unit_stated || has_unmarked || contains(marked, ","))) return;
    fail<data_error>(file_.name(), ": the time ", excerpt(marked),
                     " is ambiguous. If it has a thousands separator, save the file without those; "
                     "if it has decimals, say that it is s or ms with ",
                     the_option("time_unit"));
  }

  column_sample sample(std::size_t column) const {
    column_sample values;
    for (const text_row& row : rows_) {
      const auto number = column < row.size() ? parse_number(row[column]) : std::nullopt;
      if (number) values.push_back(*number);
    }
    return values;
  }

  input_file& file_;
  const io::open_options& options_;
  std::string_view start_;
  bool is_whole_file_ = false;
  std::vector<std::string_view> lines_;
  std::optional<std::size_t> first_row_;
  std::vector<text_row> rows_;
  std::size_t written_fields_ = 0;  ///< Of the first row, with the empty ones at its end.
  text_layout layout_;

  // What the lines above the rows say.
  text_row names_;
  text_row units_;
  std::optional<column_indices> customary_;  ///< The usual order under such a header.
  std::optional<column_indices> mentioned_;
  std::optional<io::time_unit> mentioned_unit_;
  std::optional<std::string_view> unread_line_;  ///< It may be a header with unknown names.
};

}  // namespace

text_layout find_text_layout(input_file& file, const io::open_options& options) {
  return layout_finder(file, options).find();
}

}  // namespace densefold::detail
