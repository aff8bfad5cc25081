#include "pipeline/replay/json_lines.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace densefold::detail {
namespace {

using nlohmann::json;

/// The parser's words, without its prefix and its echo of the input, which may be long or binary.
std::string_view cause_of(const json::parse_error& wrong) {
  std::string_view text = wrong.what();
  if (const std::size_t dash = text.find(" - "); dash != text.npos) text.remove_prefix(dash + 3);
  return text.substr(0, text.find(';'));
}

json parse_json(std::string_view text, bool is_line) {
  // The parser would take a NUL for the end of the text.
  if (text.find('\0') != text.npos) {
    fail<data_error>("it holds NUL bytes, as UTF-16 does; save the file as UTF-8");
  }
  try {
    return json::parse(text);
  } catch (const json::parse_error& wrong) {
    if (!is_line) {
      const auto lines_before = std::ranges::count(text.substr(0, wrong.byte - 1), '\n');
      fail<data_error>("invalid JSON in line ", lines_before + 1, ": ", cause_of(wrong));
    }
    const bool has_lone_cr = text.find('\r') < text.find_last_not_of(" \t\r");
    fail<data_error>("invalid JSON at column ", wrong.byte, ": ",
                     has_lone_cr ? "a line ends in CR without LF" : cause_of(wrong),
                     "; expected one whole object on each line");
  } catch (const json::out_of_range&) {
    fail<data_error>("a number is too large");
  }
}

}  // namespace

std::string name_of_lines(const std::string& path) { return path == "-" ? "standard input" : path; }

void for_each_json_line(const std::string& path, const std::function<void(const json&)>& take,
                        std::istream* given) {
  const std::string name = name_of_lines(path);
  std::ifstream file;
  if (given == nullptr && path != "-") file.open(path);
  std::istream& lines = given != nullptr ? *given : path == "-" ? std::cin : file;
  constexpr std::streamsize max_line_bytes = 128 << 20;
  const auto room = std::make_unique_for_overwrite<char[]>(max_line_bytes);
  std::uint64_t number = 1;
  for (; std::cout && lines.getline(room.get(), max_line_bytes); ++number) {
    std::string_view line(room.get(), lines.gcount() - (lines.eof() ? 0 : 1));
    line = without_byte_order_mark(line);
    if (line.find_first_not_of(" \t\r") == line.npos) continue;
    try {
      const json object = parse_json(line, true);
      if (!object.is_object()) reject_field("it", object, "one JSON object on each line");
      take(object);
    } catch (const backend_error&) {
      throw;  // The line is not at fault.
    } catch (const error& wrong) {
      fail<data_error>(name, ", line ", number, ": ", wrong.message());
    }
  }
  if (lines.fail() && lines.gcount() == max_line_bytes - 1) {
    fail<limit_error>(name, ", line ", number, " is longer than the limit of 128 MiB");
  }
  if (lines.bad() || (lines.fail() && !lines.eof())) {
    fail<io_error>("cannot read ", name, ": ", std::generic_category().message(errno));
  }
}

json parse_json_object(std::string_view text) {
  json object = parse_json(without_byte_order_mark(text), false);
  if (!object.is_object()) reject_field("it", object, "a JSON object");
  return object;
}

void reject_field(std::string_view key, const json& value, std::string_view expected) {
  constexpr std::size_t longest = 40;
  std::string shown = concat("an ", value.type_name());
  if (value.is_primitive()) shown = value.dump(-1, ' ', /*ensure_ascii=*/true);
  if (shown.size() > longest) shown.replace(longest, shown.npos, "...");
  fail<data_error>(key, " is ", shown, "; expected ", expected);
}

const json& json_member(const json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end()) fail<data_error>("the key \"", key, "\" is missing");
  return *found;
}

std::int64_t to_integer(std::string_view key, const json& value) {
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (number == std::trunc(number) && std::abs(number) <= 0x1p53) return std::llround(number);
  } else if (value.is_number_unsigned() ? value.get<std::uint64_t>() <= INT64_MAX
                                        : value.is_number()) {
    return value.get<std::int64_t>();
  }
  reject_field(key, value, "a whole number that fits 64 bits");
}

std::uint64_t size_member(const json& object, const char* key, std::int64_t least) {
  const json& value = json_member(object, key);
  const std::int64_t size = to_integer(key, value);
  if (size < least) reject_field(key, value, concat("at least ", least));
  return size;
}

}  // namespace densefold::detail
