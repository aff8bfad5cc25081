#include "cli/fold_case.hpp"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"

namespace densefold::cli {
namespace {

using detail::fail;
using nlohmann::json;

[[noreturn]] void reject_field(std::string_view key, const json& value, std::string_view expected) {
  constexpr std::size_t longest = 40;
  std::string shown = detail::concat("an ", value.type_name());
  if (value.is_primitive()) shown = value.dump(-1, ' ', /*ensure_ascii=*/true);
  if (shown.size() > longest) shown.replace(longest, shown.npos, "...");
  fail<data_error>(key, " is ", shown, "; expected ", expected);
}

/// The parser's words, without its prefix and its echo of the input, which may be long or binary.
std::string_view cause_of(const json::parse_error& wrong) {
  std::string_view text = wrong.what();
  if (const std::size_t dash = text.find(" - "); dash != text.npos) text.remove_prefix(dash + 3);
  return text.substr(0, text.find(';'));
}

json parse_json(std::string_view line) {
  // The parser would take a NUL for the end of the line.
  if (line.find('\0') != line.npos) {
    fail<data_error>("it holds NUL bytes, as UTF-16 does; save the file as UTF-8");
  }
  try {
    return json::parse(line);
  } catch (const json::parse_error& wrong) {
    const bool has_lone_cr = line.find('\r') < line.find_last_not_of(" \t\r");
    fail<data_error>("invalid JSON at column ", wrong.byte, ": ",
                     has_lone_cr ? "a line ends in CR without LF" : cause_of(wrong),
                     "; expected one whole object on each line");
  } catch (const json::out_of_range&) {
    fail<data_error>("a number is too large");
  }
}

const json& member(const json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end()) fail<data_error>("the key \"", key, "\" is missing");
  return *found;
}

/// 4.0 counts as whole, since some writers know only floats.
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
  const json& value = member(object, key);
  const std::int64_t size = to_integer(key, value);
  if (size < least) reject_field(key, value, detail::concat("at least ", least));
  return size;
}

bitmap::layout to_layout(const json& value) {
  if (value == "chunk_major") return bitmap::layout::chunk_major;
  if (value == "group_major") return bitmap::layout::group_major;
  if (value == "rows") return bitmap::layout::rows;
  reject_field("layout", value, "chunk_major, group_major or rows");
}

std::vector<std::int64_t> to_windows(const json& value) {
  if (!value.is_array()) reject_field("windows", value, "an array, as in [-1, 4]");
  if (value.empty()) fail<data_error>("windows is empty; expected one for each group");
  std::vector<std::int64_t> windows;
  for (const json& each : value) windows.push_back(to_integer("a window", each));
  return windows;
}

std::vector<std::uint8_t> to_bytes(const json& value, std::uint64_t num_bits) {
  if (!value.is_string()) reject_field("found_hex", value, "a string of hex digits");
  const auto& hex = value.get_ref<const std::string&>();
  if (const std::size_t at = hex.find_first_not_of("0123456789abcdefABCDEF"); at != hex.npos) {
    fail<data_error>("character ", at + 1, " of found_hex is not a hex digit");
  }
  const std::uint64_t size = (num_bits + 7) / 8;
  if (hex.size() != 2 * size) {
    fail<data_error>("found_hex has ", hex.size(), " digits; expected ", 2 * size, ", for ",
                     num_bits, " bits");
  }
  std::vector<std::uint8_t> bytes(size);
  for (std::size_t i = 0; i < size; ++i) {
    std::from_chars(hex.data() + 2 * i, hex.data() + 2 * i + 2, bytes[i], 16);
  }
  return bytes;
}

}  // namespace

bool fold_case::has_spare_bits() const {
  const std::uint64_t row_bits =
      request.layout == bitmap::layout::rows ? request.num_chunks : num_bits(request);
  if (row_bits % 8 == 0) return false;
  for (std::size_t last = row_bits / 8; last < found_bytes.size(); last += row_bits / 8 + 1) {
    if (found_bytes[last] >> (row_bits % 8) != 0) return true;
  }
  return false;
}

fold_case parse_fold_case(std::string_view line) {
  const json object = parse_json(line);
  if (!object.is_object()) reject_field("it", object, "one JSON object on each line");
  fold_case parsed;
  parsed.request.layout = to_layout(member(object, "layout"));
  parsed.request.num_chunks = size_member(object, "num_chunks", 0);
  parsed.request.num_ranks = size_member(object, "num_ranks", 1);
  parsed.request.windows = to_windows(member(object, "windows"));
  parsed.found_bytes = to_bytes(member(object, "found_hex"), num_bits(parsed.request));
  return parsed;
}

std::string to_hex(bitmap::view bits) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (std::size_t i = 0; i < bits.size_bytes(); ++i) {
    const auto byte = std::to_integer<unsigned>(bits.data()[i]);
    hex += digits[byte / 16];
    hex += digits[byte % 16];
  }
  return hex;
}

}  // namespace densefold::cli
