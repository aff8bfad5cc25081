#include "pipeline/replay/trace.hpp"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/cancellation.hpp"
#include "base/errors.hpp"
#include "base/wording.hpp"
#include "pipeline/replay/json_lines.hpp"

namespace densefold::detail::replay {
namespace {

/// Real hashes take all 64 bits, with or without a sign, or more as strings.
std::string text_of_id(const nlohmann::json& id) {
  if (id.is_string()) return id.get<std::string>();
  if (id.is_number_unsigned()) return std::to_string(id.get<std::uint64_t>());
  return std::to_string(to_integer("a hash id", id));
}

}  // namespace

trace read_trace(const std::string& path, std::uint64_t block_tokens, bool needs_lengths,
                 std::istream* lines) {
  trace read;
  std::unordered_map<std::string, std::uint64_t> numbers;
  std::uint64_t num_misfits = 0;
  const auto take = [&](const nlohmann::json& object) {
    throw_if_cancelled();
    const nlohmann::json& ids = json_member(object, "hash_ids");
    if (!ids.is_array()) reject_field("hash_ids", ids, "an array, as in [0, 1, 2]");
    trace::request request{read.ids.size(), ids.size(), ids.size() * block_tokens};
    for (const nlohmann::json& id : ids) {
      read.ids.push_back(numbers.try_emplace(text_of_id(id), numbers.size()).first->second);
    }
    if (needs_lengths || object.contains("input_length")) {
      request.input_length = size_member(object, "input_length", 0);
      // The last, partial block may or may not have an id.
      const std::uint64_t whole = request.input_length / block_tokens;
      const std::uint64_t begun = whole + (request.input_length % block_tokens != 0 ? 1 : 0);
      num_misfits += int{ids.size() != whole && ids.size() != begun};
    }
    read.requests.push_back(request);
  };
  for_each_json_line(path, take, lines);
  read.num_distinct = numbers.size();

  if (read.requests.empty()) read.warnings.emplace_back(name_of_lines(path) + " holds no requests");
  if (num_misfits > 0) {
    read.warnings.push_back(compose("in ", counted(num_misfits, "request"),
                                    ", input_length does not fit hash_ids at ", block_tokens,
                                    " tokens each; check ", option("block_tokens")));
  }
  return read;
}

}  // namespace densefold::detail::replay
