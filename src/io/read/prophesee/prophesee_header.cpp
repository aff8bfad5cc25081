#include "io/read/prophesee/prophesee_header.hpp"

#include <algorithm>

#include "base/wording.hpp"

namespace densefold::detail {
namespace {

constexpr std::string_view line_start = "% ";
constexpr std::size_t max_line_bytes = input_file::block_bytes / 2;

bool is_ascii(unsigned char c) { return c < 0x7F; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

}  // namespace

prophesee_header::prophesee_header(input_file& file) {
  while (!has("end")) {
    const std::string_view ahead = file.peek(max_line_bytes);
    if (!ahead.starts_with(line_start)) return;
    const std::size_t length = std::ranges::find_if(ahead, is_control) - ahead.begin();
    const std::string_view line = trimmed(ahead.substr(1, length - 1));
    const std::string key = lower_case(line.substr(0, line.find_first_of(blanks)));

    // Older headers have no end marker, and the data after them may also begin with "% ". So a line
    // must be free of control bytes, and start with a plain word unless another line follows it.
    const bool is_plain = !key.empty() && is_lower(key[0]) && std::ranges::all_of(key, is_ascii);
    if (length == ahead.size()) {
      is_cut_ = is_plain && length < max_line_bytes;
      if (is_cut_) file.consume(length);
      return;
    }
    // One writer ends these two lines with a NUL.
    const bool may_end_in_nul = key == "format" || key == "geometry";
    if (ahead[length] != '\n' && !(ahead[length] == '\0' && may_end_in_nul)) return;
    if (!is_plain && !ahead.substr(length + 1).starts_with(line_start)) return;

    values_[key] = trimmed(line.substr(key.size()));
    file.consume(length + 1);
  }
}

std::string_view prophesee_header::operator[](std::string_view key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? std::string_view() : found->second;
}

}  // namespace densefold::detail
