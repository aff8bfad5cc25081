#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "base/text.hpp"
#include "base/wording.hpp"
#include "io/read/block_source.hpp"
#include "io/read/text/text.hpp"
#include "io/read/text/text_fields.hpp"

namespace densefold::detail {
namespace {

/// The fast path, for rows of a few plain numbers with one separator between them. It parses eight
/// digits at a time, and gives the same values as the general path for every row that it accepts.
class plain_row_reader {
 public:
  /// The value of each column, with the time in microseconds.
  using row = std::array<std::int64_t, 8>;
  /// It looks no further than this from the start of a row.
  static constexpr std::size_t reach = 192;

  explicit plain_row_reader(const text_layout& layout)
      : num_columns_(layout.max_fields),
        time_column_(layout.indices[t_field]),
        polarity_column_(layout.indices[p_field]),
        decimals_(layout.scale.exponent()),
        separator_(layout.separator) {}

  bool is_usable() const { return num_columns_ <= std::tuple_size_v<row> && decimals_ >= 0; }

  /// Returns where the next row starts, or null for any other kind of row.
  const char* read(const char* at, row& values) const {
#pragma GCC unroll 8
    for (std::size_t column = 0; column < values.size(); ++column) {
      at = column == time_column_       ? read_time(at, values[column])
           : column == polarity_column_ ? read_polarity(at, values[column])
                                        : read_integer(at, values[column]);
      if (at == nullptr) return nullptr;
      if (column + 1 == num_columns_) break;
      if (*at++ != separator_) return nullptr;
    }
    if (*at == '\r') ++at;
    return *at == '\n' ? at + 1 : nullptr;
  }

 private:
  static constexpr std::array<std::int64_t, 9> tens{
      1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};

  /// The digits among the next eight bytes, up to the first byte that is not a digit.
  struct digit_run {
    explicit digit_run(const char* at)
        : values(load_little<std::uint64_t>(at) ^ 0x3030303030303030) {
      // The sum sets a byte's top bit from 10 up. Its carry can only spoil later bytes.
      const std::uint64_t others = ((values + 0x7676767676767676) | values) & 0x8080808080808080;
      size = std::countr_zero(others) / 8;
    }

    /// The value of the first `count` digits. `count` is from 1 to `size`.
    std::int64_t number(int count) const {
      std::uint64_t sums = values << (64 - 8 * count);
      sums = (sums * 10 + (sums >> 8)) & 0x00FF00FF00FF00FF;
      sums = (sums * 100 + (sums >> 16)) & 0x0000FFFF0000FFFF;
      return static_cast<std::uint32_t>(sums * 10'000 + (sums >> 32));
    }

    std::uint64_t values;
    int size = 0;
  };

  /// Skips the ".0" that a table of floats writes after whole numbers.
  static const char* skip_point_zero(const char* at) {
    if (at[0] == '.' && at[1] == '0') [[unlikely]]
      return at + 2;
    return at;
  }

  static const char* read_integer(const char* at, std::int64_t& value) {
    const digit_run run(at);
    if (run.size == 0) return nullptr;
    value = run.number(run.size);
    return skip_point_zero(at + run.size);
  }

  /// The sign cannot be predicted, so it gets no branch.
  static const char* read_polarity(const char* at, std::int64_t& value) {
    const int minus = *at == '-' ? 1 : 0;
    if (!is_digit(at[minus])) return nullptr;
    value = std::int64_t{at[minus] - '0'} * (1 - 2 * minus);
    return skip_point_zero(at + minus + 1);
  }

  const char* read_time(const char* at, std::int64_t& time_us) const {
    const digit_run first(at);
    if (first.size == 0) return nullptr;
    time_us = first.number(first.size);
    at += first.size;
    if (const digit_run second(at); first.size == 8 && second.size > 0) {
      if (8 + second.size + decimals_ > 18) return nullptr;
      time_us = time_us * tens[second.size] + second.number(second.size);
      at += second.size;
    }
    if (decimals_ == 0) return at;
    time_us *= tens[decimals_];
    if (*at != '.') return at;

    const digit_run fraction(++at);
    if (fraction.size == 0) return nullptr;
    const int kept = std::min(fraction.size, decimals_);
    time_us += fraction.number(kept) * tens[decimals_ - kept];
    time_us += int{fraction.size > kept && at[kept] >= '5'};
    at += fraction.size;
    if (fraction.size < 8) return at;
    const int more = digit_run(at).size;
    return more < 8 ? at + more : at + 8 + digit_run(at + 8).size;
  }

  std::size_t num_columns_;
  std::size_t time_column_;
  std::size_t polarity_column_;
  int decimals_;  ///< How many of a time's decimals are whole microseconds.
  char separator_;
};

}  // namespace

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
