#include "io/read/tables/column_names.hpp"

#include <algorithm>
#include <vector>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "io/read/diagnostics.hpp"

namespace densefold::detail {
namespace {

constexpr std::array<std::string_view, 4> field_words{
    " t ts time times timestamp timestamps stamp ", " x xs col column ", " y ys row ",
    " p ps pol polarity polarities on sign "};
/// In a longer name or a sentence these mean other things.
constexpr std::string_view everyday_words = " col column row on sign ";
/// In the order of `io::time_unit`.
constexpr std::array<std::string_view, 4> unit_words{
    " s sec secs second seconds ", " ms msec millis millisecond milliseconds ",
    " us usec micros microsecond microseconds ", " ns nsec nanos nanosecond nanoseconds "};
/// In the order of `time_role`.
constexpr std::array<std::string_view, 3> role_words{
    " start starts begin begins beginning from onset tstart starttime ",
    " end ends stop stops finish to until tend endtime ", " duration durations length dt "};
constexpr std::string_view foreign_unit_words =
    " min mins minutes h hours days ticks samples frames picoseconds ";

bool is_among(std::string_view words, const std::string& word) {
  return contains(words, ' ' + word + ' ');
}

/// The words of `text`, in lower case. A capital after a small letter begins a word; µ counts as u.
std::vector<std::string> words_of(std::string_view text) {
  const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  std::vector<std::string> words(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_mu = text[i] == '\xB5' || (i > 0 && text.substr(i - 1, 2) == "\u03BC");
    const char c = is_mu ? 'u' : text[i];
    const bool is_apostrophe =
        c == '\'' && i > 0 && is_small(text[i - 1]) && i + 1 < text.size() && is_small(text[i + 1]);
    const bool is_letter = is_small(c) || is_capital(c) || is_apostrophe;
    // A capital begins a new word only after two letters, so that "mS" stays whole.
    const bool is_hump = is_capital(c) && words.back().size() > 1 && is_small(text[i - 1]);
    if ((!is_letter || is_hump) && !words.back().empty()) words.emplace_back();
    if (is_letter) words.back() += lower_case({&c, 1});
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::optional<std::size_t> list_with(std::span<const std::string_view> lists,
                                     const std::string& word) {
  for (std::size_t i = 0; i < lists.size(); ++i) {
    if (is_among(lists[i], word)) return i;
  }
  return std::nullopt;
}

std::optional<std::size_t> field_mentioned_by(const std::string& word) {
  return is_among(everyday_words, word) ? std::nullopt : list_with(field_words, word);
}

/// The columns that may hold each field. An exact name such as "x" wins over "x_rectified".
std::array<std::vector<std::size_t>, 4> candidates_among(column_names names) {
  std::array<std::vector<std::size_t>, 4> exact, partial;
  for (std::size_t column = 0; column < names.size(); ++column) {
    const std::vector<std::string> words = words_of(names[column]);
    if (words.empty()) continue;
    if (const auto field = list_with(field_words, words[0]); field && words.size() == 1) {
      exact[*field].push_back(column);
      continue;
    }
    std::optional<std::size_t> field;
    for (const std::string& word : words) field = field ? field : field_mentioned_by(word);
    if (!field && words.size() == 1 && list_with(unit_words, words[0])) field = t_field;
    if (field) partial[*field].push_back(column);
  }
  for (std::size_t field = 0; field < exact.size(); ++field) {
    if (exact[field].empty()) exact[field] = partial[field];
  }
  return exact;
}

/// The unit that the words name. Nothing if they name none, or several.
std::optional<io::time_unit> unit_among(const std::vector<std::string>& words) {
  std::optional<std::size_t> found;
  for (const std::string& word : words) {
    const std::optional<std::size_t> unit = list_with(unit_words, word);
    if (unit && found && unit != found) return std::nullopt;
    if (unit) found = unit;
  }
  if (!found) return std::nullopt;
  return static_cast<io::time_unit>(*found);
}

}  // namespace

std::size_t count_named_fields(column_names names) {
  return std::ranges::count_if(candidates_among(names),
                               [](const auto& columns) { return !columns.empty(); });
}

column_indices indices_by_name(const input_file& file, column_names names) {
  column_indices indices{};
  for (std::size_t field = 0; const auto& columns : candidates_among(names)) {
    if (columns.size() != 1) {
      fail<data_error>(file.name(), ": ", columns.empty() ? "none" : "more than one",
                       " of the columns ", excerpt(comma_list(names)), " is named like ",
                       field_letters[field], "; say what each holds with ", the_option("columns"),
                       ", as in _,t,x,y,p, where _ skips one");
    }
    indices[field++] = columns[0];
  }
  return indices;
}

std::optional<column_indices> indices_by_mention(std::string_view sentence) {
  std::string order;
  for (const std::string& word : words_of(sentence)) {
    const std::optional<std::size_t> field = field_mentioned_by(word);
    if (field && !order.ends_with(field_letters[*field])) order += field_letters[*field];
  }
  if (!std::ranges::is_permutation(order, field_letters)) return std::nullopt;
  return column_indices{order.find('t'), order.find('x'), order.find('y'), order.find('p')};
}

column_indices indices_by_option(const input_file& file, std::string_view columns,
                                 std::size_t num_columns) {
  std::string order = lower_case(columns);
  std::erase_if(order, [](char c) { return c == ',' || c == ' '; });
  std::string letters = order;
  std::erase(letters, '_');
  if (!std::ranges::is_permutation(letters, field_letters)) {
    fail<argument_error>(
        the_option("columns"), " is ", excerpt(columns),
        "; expected t, x, y and p once each, and _ for any other column, as in _,x,y,p,t");
  }
  if (order.size() != num_columns) {
    fail<argument_error>(the_option("columns"), " names ", order.size(), ", but ", file.name(),
                         " has ", counted(num_columns, "column"), "; _ skips one");
  }
  return {order.find('t'), order.find('x'), order.find('y'), order.find('p')};
}

std::optional<io::time_unit> unit_by_name(const input_file& file, std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  const bool is_foreign = std::ranges::any_of(
      words, [](const auto& word) { return is_among(foreign_unit_words, word); });
  const std::optional<io::time_unit> unit = unit_among(words);
  // As in "t [10 us]".
  const bool has_factor = unit && std::ranges::any_of(name, is_digit);
  if (is_foreign || has_factor) {
    fail<data_error>(file.name(), ": the times, ", excerpt(name),
                     ", do not seem to be in s, ms, us or ns; if they are, say which with ",
                     the_option("time_unit"));
  }
  return unit;
}

std::optional<io::time_unit> unit_by_mention(std::string_view sentence) {
  const std::vector<std::string> words = words_of(sentence);
  const bool is_about_time = std::ranges::any_of(
      words, [](const auto& word) { return is_among(field_words[t_field], word); });
  const bool has_number = std::ranges::any_of(sentence, is_digit) && !indices_by_mention(sentence);
  return is_about_time && !has_number ? unit_among(words) : std::nullopt;
}

std::optional<time_role> time_role_of(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  for (const std::string& word : words) {
    if (const auto role = list_with(role_words, word)) return static_cast<time_role>(*role);
  }
  return mentions_time(name) ? std::optional(time_role::moment) : std::nullopt;
}

bool mentions_time(std::string_view name) {
  return std::ranges::any_of(words_of(name), [](const std::string& word) {
    return is_among(field_words[t_field], word) || list_with(unit_words, word);
  });
}

bool is_unit_or_blank(std::string_view cell) {
  const std::vector<std::string> words = words_of(cell);
  return words.empty() || (words.size() == 1 && list_with(unit_words, words[0]));
}

std::string to_string(const column_indices& indices) {
  std::string order;
  for (std::size_t column = 0; column <= std::ranges::max(indices); ++column) {
    const std::size_t field = std::ranges::find(indices, column) - indices.begin();
    order.append(column == 0 ? "" : ",") += field < indices.size() ? field_letters[field] : '_';
  }
  return order;
}

}  // namespace densefold::detail
