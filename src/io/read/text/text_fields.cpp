#include "io/read/text/text_fields.hpp"

#include <fast_float/fast_float.h>

#include <array>

#include "base/text.hpp"
#include "base/wording.hpp"

namespace densefold::detail {
namespace {

constexpr auto powers_of_ten = [] {
  std::array<std::uint64_t, 20> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

/// Takes a sign off `text`, and returns whether it is a minus.
bool take_sign(std::string_view& text) {
  const bool is_minus = text.starts_with('-');
  if (is_minus || text.starts_with('+')) text.remove_prefix(1);
  return is_minus;
}

}  // namespace

std::optional<std::string_view> take_text_line(std::string_view& text, bool is_end_of_file) {
  const std::size_t length =
      std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
  const std::string_view line = text.substr(0, length);
  const std::string_view rest = text.substr(length);
  if (text.empty() || (!is_end_of_file && (rest.empty() || rest == "\r"))) return std::nullopt;
  text = rest.substr(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
  return line;
}

std::optional<std::string_view> comment_in(std::string_view line) {
  line = trimmed(line);
  // A spreadsheet's "#N/A" and "#DIV/0!" are values that went wrong.
  const bool is_cell_error = line.starts_with("#N/A") || line.starts_with("#DIV/") ||
                             line.starts_with("#VALUE!") || line.starts_with("#REF!") ||
                             line.starts_with("#NUM!") || line.starts_with("#NAME?") ||
                             line.starts_with("#NULL!") || line.starts_with("#SPILL!");
  if (line.starts_with('%') || (line.starts_with('#') && !is_cell_error)) return line.substr(1);
  if (line.starts_with("//")) return line.substr(2);
  return std::nullopt;
}

void split_fields(std::string_view line, char separator, std::vector<std::string_view>& fields) {
  fields.clear();
  const bool by_blanks = separator == ' ';
  if (by_blanks) line = trimmed(line);
  for (std::size_t at = 0;; ++at) {
    while (at < line.size() && (line[at] == ' ' || (by_blanks && line[at] == '\t'))) ++at;
    const std::size_t start = at;
    // A quote within quotes is doubled.
    while (at < line.size() && line[at] == '"')
      at = std::min(line.find('"', at + 1), line.size() - 1) + 1;
    while (at < line.size() && line[at] != separator && !(by_blanks && line[at] == '\t')) ++at;
    std::string_view field = trimmed(line.substr(start, at - start));
    if (field.size() >= 2 && field.front() == '"' && field.back() == '"')
      field = trimmed(field.substr(1, field.size() - 2));
    fields.push_back(field);
    if (at == line.size()) return;
  }
}

void join_units_to_names(std::vector<std::string_view>& names, char separator) {
  std::vector<std::string_view> joined;
  bool is_open = false;
  for (const std::string_view name : names) {
    const bool is_unit = separator == ' ' && (name.starts_with('(') || name.starts_with('['));
    if (!joined.empty() && (is_unit || is_open)) {
      joined.back() = {joined.back().data(), name.data() + name.size()};
    } else {
      joined.push_back(name);
    }
    if (const std::size_t last = name.find_last_of("()[]"); last != name.npos) {
      is_open = name[last] == '(' || name[last] == '[';
    }
  }
  names = std::move(joined);
}

bool is_numbering(std::span<const std::string_view> fields) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i] != std::to_string(i)) return false;
  }
  return true;
}

std::size_t filled_size(const std::vector<std::string_view>& fields) {
  std::size_t size = fields.size();
  while (size > 0 && fields[size - 1].empty()) --size;
  return size;
}

std::optional<double> parse_number(std::string_view text) {
  if (!text.empty() && text[0] > '9') {
    const std::string word = lower_case(text);
    return word == "true" || word == "false" ? std::optional<double>(word == "true") : std::nullopt;
  }
  const double sign = take_sign(text) ? -1 : 1;
  // fast_float would also take a second sign, "inf" and "nan".
  if (text.empty() || text[0] == '-' || text[0] > '9') return std::nullopt;
  const char* const end = text.data() + text.size();
  for (const char mark : {'.', ','}) {
    double size = 0;
    const fast_float::parse_options format(fast_float::chars_format::general, mark);
    if (fast_float::from_chars_advanced(text.data(), end, size, format).ptr == end)
      return sign * size;
  }
  return std::nullopt;
}

bool could_be_grouped(std::string_view number) {
  const std::size_t mark = number.find_first_of(".,");
  if (mark == number.npos) return number.size() <= 3;
  return mark >= 1 && mark <= 3 && number[0] != '0' && number.size() == mark + 4 &&
         std::ranges::all_of(number.substr(mark + 1), is_digit);
}

std::optional<decimal> decimal::parse(std::string_view text) {
  decimal number;
  number.is_negative_ = take_sign(text);

  std::size_t at = 0;
  // Returns how many of them `digits_` had room for.
  const auto take_digits = [&] {
    const std::size_t start = at;
    for (; at < text.size() && is_digit(text[at]) && number.digits_ < powers_of_ten[18]; ++at) {
      number.digits_ = 10 * number.digits_ + (text[at] - '0');
    }
    const std::size_t kept = at - start;
    for (; at < text.size() && is_digit(text[at]); ++at) number.has_more_digits_ |= text[at] != '0';
    return static_cast<std::int64_t>(kept);
  };
  const std::int64_t kept = take_digits();
  number.exponent_ = static_cast<std::int64_t>(at) - kept;
  const bool has_mark = at < text.size() && (text[at] == '.' || text[at] == ',');
  if (has_mark) {
    ++at;
    number.exponent_ -= take_digits();
  }
  if (at == (has_mark ? 1 : 0)) return std::nullopt;
  if (at == text.size()) return number;

  if (text[at] != 'e' && text[at] != 'E') return std::nullopt;
  text.remove_prefix(at + 1);
  const bool is_small = take_sign(text);
  if (text.empty() || text.size() > 3 || !std::ranges::all_of(text, is_digit)) return std::nullopt;
  number.exponent_ += is_small ? -small_number(text) : small_number(text);
  return number;
}

std::optional<decimal::rounded> decimal::times_power_of_ten(int power) const {
  if (digits_ == 0) return rounded{};
  const std::int64_t shift = exponent_ + power;
  if (shift < -19) return rounded{0, false};
  if (shift >= 18 || (shift >= 0 && digits_ >= powers_of_ten[18 - shift])) return std::nullopt;
  const std::uint64_t divisor = powers_of_ten[std::max<std::int64_t>(-shift, 0)];
  const std::uint64_t remainder = digits_ % divisor;
  const std::uint64_t size = shift >= 0 ? digits_ * powers_of_ten[shift]
                                        : digits_ / divisor + int{remainder >= divisor / 2};
  const auto value = static_cast<std::int64_t>(size);
  return rounded{is_negative_ ? -value : value, remainder == 0 && !has_more_digits_};
}

}  // namespace densefold::detail
