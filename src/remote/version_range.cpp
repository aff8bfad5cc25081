#include "remote/version_range.hpp"

#include <algorithm>
#include <charconv>

#include "base/errors.hpp"

namespace densefold::detail::remote {
namespace {

std::string_view without_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// The lowest later version that differs from `version` in the number at `index`.
runner_version next_at(runner_version version, std::size_t index) {
  ++version[index];
  std::fill(version.begin() + index + 1, version.end(), 0);
  return version;
}

}  // namespace

std::optional<runner_version> parse_version(std::string_view text) {
  runner_version version{};
  const char* at = text.data();
  const char* const end = at + text.size();
  for (std::uint64_t& number : version) {
    std::uint32_t value = 0;
    const auto [stop, failure] = std::from_chars(at, end, value);
    if (failure != std::errc{}) break;
    number = value;
    if (stop == end) return version;
    if (*stop != '.') break;
    at = stop + 1;
  }
  return std::nullopt;
}

version_range::version_range(std::string_view text) {
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    if (!narrow(without_spaces(text.substr(begin, end - begin)))) {
      fail<argument_error>("\"", text, "\" is no range of versions; expected one such as 1.2, ",
                           "^1.2, ~1.2.3 or >=1,<3");
    }
    begin = end + 1;
  }
}

bool version_range::narrow(std::string_view condition) {
  if (condition == "*") return true;
  const std::string_view sign = condition.substr(0, condition.find_first_not_of("<>=^~"));
  std::string_view numbers = without_spaces(condition.substr(sign.size()));
  while (numbers.ends_with(".*")) numbers.remove_suffix(2);
  const std::optional<runner_version> version = parse_version(numbers);
  if (!version) return false;

  // "1.2" stands for all from 1.2.0 up to 1.3.0.
  const std::size_t last = std::ranges::count(numbers, '.');
  const runner_version first = *version;
  const runner_version after = next_at(first, last);
  const auto keep = [this](const runner_version& low, const runner_version& high) {
    low_ = std::max(low_, low);
    high_ = std::min(high_, high);
    return true;
  };
  if (sign.empty() || sign == "=" || sign == "==") return keep(first, after);
  if (sign == ">=") return keep(first, high_);
  if (sign == ">") return keep(after, high_);
  if (sign == "<") return keep(low_, first);
  if (sign == "<=") return keep(low_, after);
  if (sign == "~") return keep(first, next_at(first, std::min<std::size_t>(last, 1)));
  std::size_t leading = 0;
  while (leading < last && first[leading] == 0) ++leading;
  return sign == "^" && keep(first, next_at(first, leading));
}

}  // namespace densefold::detail::remote
