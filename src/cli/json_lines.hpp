#pragma once

// Files with a JSON object on each line. Anything wrong with a line is a `data_error`.

#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace densefold::cli {

/// For messages: `path`, or "standard input" for "-".
std::string name_of_lines(const std::string& path);

/// Calls `take` on each object, for as long as standard output works. Blank lines and byte order
/// marks are skipped. An `error` from `take` comes out with the line's number.
void for_each_json_line(const std::string& path,
                        const std::function<void(const nlohmann::json& object)>& take);

[[noreturn]] void reject_field(std::string_view key, const nlohmann::json& value,
                               std::string_view expected);

const nlohmann::json& member(const nlohmann::json& object, const char* key);

/// 4.0 counts as whole, since some writers know only floats.
std::int64_t to_integer(std::string_view key, const nlohmann::json& value);

std::uint64_t size_member(const nlohmann::json& object, const char* key, std::int64_t least);

}  // namespace densefold::cli
