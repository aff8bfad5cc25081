// Text and CSV: a row for each event.

#include "io/ascii.hpp"
#include "io/formats.hpp"
#include "io/formats/text_fields.hpp"
#include "io/formats/text_plain_row.hpp"

namespace densefold::detail {
namespace {

class text_source final : public table_source {
 public:
  text_source(input_file& file, const io::open_options& options)
      : table_source(file, "text"), layout_(find_text_layout(file, options, warnings_)) {
    progress_.lines = layout_.lines_above;
    sensor_ = layout_.sensor;
  }

  std::optional<bookmark> mark() const override { return mark_with(progress_); }
  void resume(const bookmark& place) override { resume_with(place, progress_); }

 private:
  /// t in microseconds, x, y and p.
  using row_values = std::array<std::int64_t, 4>;

  std::size_t decode(event_block out) override {
    // More than the line that the last block stopped in, unless that was the last.
    const std::string_view ahead = file_.peek(progress_.unfinished_bytes + 1);
    const bool is_end = ahead.size() <= progress_.unfinished_bytes;
    std::string_view rest = ahead;
    std::size_t count = 0;
    while (count < event_block::capacity) {
      count = take_plain_rows(rest, out, count);
      if (count == event_block::capacity) break;
      line_offset_ = file_.position_bytes() + (ahead.size() - rest.size());
      const std::optional<std::string_view> line = take_text_line(rest, is_end);
      if (line.value_or(rest).size() > max_text_line_bytes)
        fail_in_line("it is longer than 64 KiB");
      if (!line) break;
      const bool is_open = line->data() + line->size() == ahead.data() + ahead.size();
      const std::int64_t last_us = count > 0 ? out.t[count - 1] : progress_.last_us;
      if (const std::optional<row_values> row = read_row(*line, is_open, last_us))
        store(*row, out, count++);
      ++progress_.lines;
    }
    if (count > 0) progress_.last_us = out.t[count - 1];
    progress_.unfinished_bytes = count < event_block::capacity ? rest.size() : 0;
    file_.consume(ahead.size() - rest.size());
    if (is_end && rest.empty()) finish();
    return count;
  }

  /// Adds to the `count` events in `out`, and returns their new number.
  std::size_t take_plain_rows(std::string_view& text, event_block out, std::size_t count) {
    if (text.size() < plain_row_reader::reach) return count;
    const plain_row_reader reader(layout_);
    const auto [t, x, y, p] = layout_.places;
    const char* const last_start = text.data() + (text.size() - plain_row_reader::reach);
    const char* at = text.data();
    const std::size_t first = count;
    for (row_values columns; count < event_block::capacity && at <= last_start; ++count) {
      const char* const next = reader.read(at, columns);
      if (next == nullptr) break;
      store({columns[t], columns[x], columns[y], columns[p]}, out, count);
      at = next;
    }
    progress_.lines += count - first;
    text.remove_prefix(at - text.data());
    return count;
  }

  void store(const row_values& row, event_block out, std::size_t i) {
    out.set(i, row[t_field], to_coordinate(row[x_field]), to_coordinate(row[y_field]),
            to_polarity(row[p_field]));
  }

  /// Nothing for a line that holds no event. One that `is_open` ends the file, and may be cut.
  std::optional<row_values> read_row(std::string_view line, bool is_open, std::int64_t last_us) {
    if (line.empty() || (!is_digit(line[0]) && comment_in(line))) return std::nullopt;
    split_fields(line, layout_.separator, fields_);
    const std::size_t size = filled_size(fields_);
    if (size == 0) return std::nullopt;
    if (is_open && seems_cut(last_us)) {
      warn(concat("the file seems cut short: ignored its last line, ", excerpt(line)));
      return std::nullopt;
    }
    if (fields_.size() < needed_fields() || size > layout_.max_fields) {
      fail_in_line(excerpt(line), " has ", counted(size, "field"), "; expected ",
                   layout_.max_fields);
    }
    return row_values{value_of(t_field), value_of(x_field), value_of(y_field), value_of(p_field)};
  }

  std::size_t needed_fields() const {
    return std::max(layout_.min_fields, std::ranges::max(layout_.places) + 1);
  }

  /// A time that has lost digits is still a number, but an earlier one.
  bool seems_cut(std::int64_t last_us) const {
    if (fields_.size() < needed_fields()) return true;
    const std::size_t last = fields_.size() - 1;
    if (std::ranges::find(layout_.places, last) == layout_.places.end()) return false;
    const std::optional<decimal> number = decimal::parse(fields_[last]);
    if (!number)
      return fields_[last].find_first_not_of("0123456789+-.,eE\"") == std::string_view::npos;
    const auto time = number->times_power_of_ten(layout_.scale.exponent());
    return last == layout_.places[t_field] && time && time->value < last_us;
  }

  std::int64_t value_of(event_field field) const {
    const std::string_view text = fields_[layout_.places[field]];
    const std::optional<decimal> number = decimal::parse(text);
    if (!number || (field != p_field && text[0] > '9')) fail_in_field(field, "is not a number");
    const bool is_time = field == t_field;
    const auto rounded = number->times_power_of_ten(is_time ? layout_.scale.exponent() : 0);
    if (!rounded) fail_in_field(field, "is out of range");
    const auto [value, is_exact] = *rounded;
    if (!is_exact && !is_time) fail_in_field(field, "is not a whole number");
    if (!is_exact && layout_.scale.must_be_whole()) fail_in_field(field, time_scale::not_whole);
    return value;
  }

  [[noreturn]] void fail_in_field(event_field field, std::string_view why) const {
    fail_in_line(field_letters[field], " = ", excerpt(fields_[layout_.places[field]]), " ", why);
  }

  template <class... Parts>
  [[noreturn]] void fail_in_line(const Parts&... why) const {
    fail<data_error>(file_.name(), ", line ", progress_.lines + 1, " (byte ", line_offset_,
                     "): ", concat(why...));
  }

  struct progress {
    std::uint64_t lines = 0;
    std::size_t unfinished_bytes = 0;  ///< Of the line that the last block stopped in.
    std::int64_t last_us = INT64_MIN;
  };

  text_layout layout_;
  progress progress_;
  std::uint64_t line_offset_ = 0;
  std::vector<std::string_view> fields_;
};

}  // namespace

std::unique_ptr<event_source> open_text(input_file& file, const io::open_options& options) {
  return std::make_unique<text_source>(file, options);
}

}  // namespace densefold::detail
