#include "io/read/text/text_rows.hpp"

#include <cmath>

#include "base/wording.hpp"
#include "io/read/text/text_fields.hpp"
#include "io/read/text/text_plain_row.hpp"

namespace densefold::detail {

std::size_t text_row_reader::read(std::string_view& text, bool is_end_of_file, event_block out) {
  const char* const end = text.data() + text.size();
  std::size_t count = 0;
  while ((count = take_plain_rows(text, out, count)) < event_block::capacity) {
    const std::size_t bytes_before = text.size();
    const std::optional<std::string_view> line = take_text_line(text, is_end_of_file);
    if (line.value_or(text).size() > max_text_line_bytes) fail_in_line("it is longer than 64 KiB");
    if (!line) break;
    if (const auto row = read_row(*line, line->data() + line->size() == end)) {
      const auto [t, x, y, p] = *row;
      out.set(count++, t, outliers.to_coordinate(x), outliers.to_coordinate(y),
              outliers.to_polarity(p, layout_->polarities));
      progress.last_us = t;
    }
    ++progress.lines;
    progress.offset += bytes_before - text.size();
  }
  return count;
}

/// Adds to the `count` events in `out`, and returns their new number.
std::size_t text_row_reader::take_plain_rows(std::string_view& text, event_block out,
                                             std::size_t count) {
  const plain_row_reader reader(*layout_);
  if (text.size() < plain_row_reader::reach || !reader.is_usable()) return count;
  const auto [t, x, y, p] = layout_->indices;
  const std::int64_t off = layout_->polarities == polarity_code::one ? 1 : 0;
  const char* const last_start = text.data() + (text.size() - plain_row_reader::reach);
  const char* at = text.data();
  const std::size_t first = count;
  for (plain_row_reader::row columns; count < event_block::capacity && at <= last_start; ++count) {
    const char* const next = reader.read(at, columns);
    if (next == nullptr || std::abs(columns[p] - off) > 1) break;
    out.set(count, columns[t], outliers.to_coordinate(columns[x]),
            outliers.to_coordinate(columns[y]), columns[p] > off ? 1 : 0);
    at = next;
  }
  if (count > first) progress.last_us = out.t[count - 1];
  progress.lines += count - first;
  progress.offset += at - text.data();
  text.remove_prefix(at - text.data());
  return count;
}

/// Nothing for a line that holds no event. `is_unterminated` marks a last line with no line end,
/// which may have been cut short.
auto text_row_reader::read_row(std::string_view line, bool is_unterminated)
    -> std::optional<row_values> {
  if (line.empty() || (!is_digit(line[0]) && comment_in(line))) return std::nullopt;
  split_fields(line, layout_->separator, fields_);
  const std::size_t size = filled_size(fields_);
  if (size == 0) return std::nullopt;
  if (is_unterminated && seems_cut()) {
    cut_line = line;
    return std::nullopt;
  }
  if (fields_.size() < needed_fields() || size > layout_->max_fields) {
    fail_in_line(
        concat(excerpt(line), " has ", counted(size, "field"), "; expected ", layout_->max_fields));
  }
  return row_values{time_us(), whole_number(x_field), whole_number(y_field), whole_number(p_field)};
}

std::size_t text_row_reader::needed_fields() const {
  return std::max(layout_->min_fields, std::ranges::max(layout_->indices) + 1);
}

/// Whether the last line was cut short. A time that has lost digits still parses, but goes
/// backwards.
bool text_row_reader::seems_cut() const {
  if (fields_.size() < needed_fields()) return true;
  const std::size_t last = fields_.size() - 1;
  if (std::ranges::find(layout_->indices, last) == layout_->indices.end()) return false;
  if (!parse_number(fields_[last])) {
    return fields_[last].find_first_not_of("0123456789+-.,eE\"") == std::string_view::npos;
  }
  const std::optional<decimal> number = decimal::parse(fields_[last]);
  if (!number || last != layout_->indices[t_field]) return false;
  const auto time = number->times_power_of_ten(layout_->scale.exponent());
  return time && time->value < progress.last_us;
}

std::int64_t text_row_reader::time_us() const {
  const std::optional<decimal> number = decimal::parse(text_of(t_field));
  if (!number) fail_in_field(t_field, "is not a number");
  const auto time = number->times_power_of_ten(layout_->scale.exponent());
  if (!time) fail_in_field(t_field, "is out of range");
  if (!time->is_exact && layout_->scale.must_be_whole()) {
    fail_in_field(t_field, describe(value_fault::fraction_in_time));
  }
  return time->value;
}

std::int64_t text_row_reader::whole_number(event_field field) const {
  const std::string_view text = text_of(field);
  const std::optional<double> number = parse_number(text);
  if (!number || (field != p_field && text[0] > '9')) fail_in_field(field, "is not a number");
  if (field == p_field && *number == 0x1p64) return INT64_MAX;
  if (std::abs(*number) >= 1e18) fail_in_field(field, "is out of range");
  const auto whole = static_cast<std::int64_t>(*number);
  if (static_cast<double>(whole) != *number) fail_in_field(field, "is not a whole number");
  if (field == p_field && contradicts(layout_->polarities, whole)) {
    fail_in_field(field, describe(value_fault::late_two));
  }
  return whole;
}

void text_row_reader::fail_in_field(event_field field, const message& why) const {
  fail_in_line(compose(field_letters[field], " = ", excerpt(text_of(field)), " ", why));
}

void text_row_reader::fail_in_line(const message& why) const {
  fail<data_error>(file_->name(), ", line ", progress.lines + 1, " (byte ", progress.offset,
                   "): ", why);
}

}  // namespace densefold::detail
