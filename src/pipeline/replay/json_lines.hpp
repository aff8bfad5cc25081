#pragma once

// Files with a JSON object on each line: traces, and the cases of `densefold fold`. Anything wrong
// with a line is a `data_error`.

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

// Exported for the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

/// For messages: `path`, or "standard input" for "-".
std::string name_of_lines(const std::string& path);

/// Calls `take` on each object, for as long as standard output works. Blank lines and byte order
/// marks are skipped. An `error` from `take` comes out with the line's number. If `given` is
/// not null it is read instead, and `path` only names it.
void for_each_json_line(const std::string& path,
                        const std::function<void(const nlohmann::json& object)>& take,
                        std::istream* given = nullptr);

/// A whole file that is one object.
nlohmann::json parse_json_object(std::string_view text);

[[noreturn]] void reject_field(std::string_view key, const nlohmann::json& value,
                               std::string_view expected);

const nlohmann::json& json_member(const nlohmann::json& object, const char* key);

/// 4.0 counts as whole, since some writers know only floats.
std::int64_t to_integer(std::string_view key, const nlohmann::json& value);

std::uint64_t size_member(const nlohmann::json& object, const char* key, std::int64_t least);

}  // namespace densefold::detail
#pragma GCC visibility pop
