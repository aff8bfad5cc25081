#include "cli/commands/fold_case.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "pipeline/replay/json_lines.hpp"

namespace densefold::cli {
namespace {

using detail::fail;
using nlohmann::json;

bitmap::layout to_layout(const json& value) {
  if (value == "chunk_major") return bitmap::layout::chunk_major;
  if (value == "group_major") return bitmap::layout::group_major;
  if (value == "rows") return bitmap::layout::rows;
  detail::reject_field("layout", value, "chunk_major, group_major or rows");
}

std::vector<std::int64_t> to_windows(const json& value) {
  if (!value.is_array()) detail::reject_field("windows", value, "an array, as in [-1, 4]");
  if (value.empty()) fail<data_error>("windows is empty; expected one for each group");
  std::vector<std::int64_t> windows;
  for (const json& each : value) windows.push_back(detail::to_integer("a window", each));
  return windows;
}

std::vector<std::uint8_t> to_bytes(const json& value, std::uint64_t num_bits) {
  if (!value.is_string()) detail::reject_field("found_hex", value, "a string of hex digits");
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

fold_case parse_fold_case(const json& object) {
  fold_case parsed;
  parsed.request.layout = to_layout(detail::json_member(object, "layout"));
  parsed.request.num_chunks = detail::size_member(object, "num_chunks", 0);
  parsed.request.num_ranks = detail::size_member(object, "num_ranks", 1);
  parsed.request.windows = to_windows(detail::json_member(object, "windows"));
  parsed.found_bytes = to_bytes(detail::json_member(object, "found_hex"), num_bits(parsed.request));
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
