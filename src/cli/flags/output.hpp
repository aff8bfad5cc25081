#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

// Checks that spare the user a long read before a mistake shows. Each throws if it fails.
namespace densefold::cli {

/// "-" is standard output. Refuses a name that promises a format other than `extensions`.
std::filesystem::path parse_output(std::string_view text,
                                   std::initializer_list<std::string_view> extensions);

/// Returns the path of a mask, a map or a list, and keeps any output from replacing it.
std::filesystem::path guarded_input(std::string_view path);

/// That `output`, given with `flag_name`, can be written, and is neither `input` nor a guarded one.
void check_output(std::string_view flag_name, const std::filesystem::path& output,
                  const std::filesystem::path& input, bool is_text = false);

/// Whether writing one would spoil the other, by whatever links. They need not exist yet.
bool collide(const std::filesystem::path& a, const std::filesystem::path& b);

bool is_standard_output(const std::filesystem::path& path);

}  // namespace densefold::cli
